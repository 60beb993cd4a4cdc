# For discrete actions and cheap steps. It spends little arithmetic on each.
learner: ppo
approximator: mlp
params:
  n_envs: 16
  n_steps: 128
  batch_size: 256
  n_epochs: 5
  learning_rate: 0.0015
  ent_coef: 0.01
  scaling: running
  reward_scaling: running
