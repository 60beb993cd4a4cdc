# For goal environments with continuous actions.
learner: sac
approximator: mlp
params:
  hindsight: 4
  gamma: 0.95
  learning_rate: 0.001
  learning_starts: 1000
  batch_size: 128
  net_arch: [64, 64]
  tau: 0.02
  ent_coef: auto_0.1
  scaling: running
