# A design from rl-advisor. Its last key is `format`.
learner: policy-iteration
approximator: table
params:
  iterations: 100
  sweeps: 20
  curiosity: 1.0
  model: learned
  gamma: 0.9
  epsilon: 0.1
  exploration: epsilon-greedy
  temperature: 0.2
  refits: 8
  buffer_size: 1000000
  action_grid: 3
  scaling: range
  reward_scaling: fixed
  history: 1
  action_repeat: 1
env: FrozenLake-v1
env_kwargs: {}
max_episode_steps: 100
seed: 0
steps: 1200
planned_steps: 1200
checkpoints: []
scales:
  low: [0.0]
  high: [15.0]
  bounded: [true]
  levels: [16]
  mean: [2.647887323943662]
  deviation: [3.310668166037479]
  unused: []
  reward: 0.09128709291752768
stochastic: false
format: 1
