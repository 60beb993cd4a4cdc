# A design from rl-advisor. Its last key is `format`.
learner: sarsa
approximator: linear
params:
  alpha: 0.2
  lambda: 0.8
  epsilon: 0.05
  exploration: epsilon-greedy
  temperature: 0.2
  optimism: 5.0
  bonus: 1.0
  entropy_weight: 0.3
  control_weight: 0.3
  gamma: 0.99
  trace: auto
  step_size: constant
  decay_steps: 50000.0
  decay_visits: 100.0
  action_grid: 3
  bias: true
  scaling: range
  reward_scaling: fixed
  history: 1
  action_repeat: 1
env: Blackjack-v1
env_kwargs: {}
max_episode_steps: 1000
seed: 0
steps: 3000
planned_steps: 3000
checkpoints: []
scales:
  low: [0.0, 0.0, 0.0]
  high: [31.0, 10.0, 1.0]
  bounded: [true, true, true]
  levels: [32, 11, 2]
  mean: [16.826848249027236, 6.665369649805448, 0.0914396887159533]
  deviation: [5.334636381177646, 3.0163121954211176, 0.2882333638624822]
  unused: []
  reward: 0.8314295928009989
stochastic: false
format: 1
