# For continuous control where steps are cheap. Its rate needs no known length of the run.
learner: ppo
approximator: mlp
params:
  n_envs: 16
  n_steps: 128
  lr_schedule: adaptive
  recompute_advantage: true
  normalize_advantage: false
  vf_coef: 0.25
  log_std_init: -0.5
  scaling: running
  reward_scaling: running
