# For continuous control where steps are slow or rationed.
learner: sac
approximator: mlp
params:
  net_arch: [128, 128]
  critic_norm: true
  batch_size: 128
  learning_rate: 0.001
  learning_starts: 2000
  tau: 0.01
  policy_delay: 2
  n_steps: 2
  ent_coef: auto_0.01
  scaling: running
  reward_scaling: running
