# A design from rl-advisor. Its last key is `format`.
learner: reinforce
approximator: table
params:
  actor_alpha: 0.03
  alpha: 0.02
  baseline: true
  normalize_advantage: true
  gamma: 0.99
  ordered_actions: false
  scaling: range
  reward_scaling: fixed
  history: 1
  action_repeat: 1
env: advisor/ShortCorridor-v0
env_kwargs: {}
max_episode_steps: 1000
seed: 0
steps: 20000
planned_steps: 20000
checkpoints: []
scales:
  low: [0.0]
  high: [0.0]
  bounded: [true]
  levels: [1]
  mean: [0.0]
  deviation: [0.5]
  unused: []
  reward: 1.0
stochastic: true
format: 1
