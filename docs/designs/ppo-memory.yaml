# For tasks that hide part of their state, or show a cue long before it is needed.
learner: ppo
approximator: recurrent
params:
  sequence_length: 128
  n_envs: 16
  batch_size: 1024
  ent_coef: 0.02
