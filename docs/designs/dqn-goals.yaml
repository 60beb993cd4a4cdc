# For goal environments with discrete actions.
learner: dqn
approximator: mlp
params:
  hindsight: 4
  gamma: 0.95
  learning_rate: 0.001
  learning_starts: 1000
  batch_size: 64
  net_arch: [256]
  target_update_interval: 500
