# A design from rl-advisor. Its last key is `format`.
learner: fitted-q
approximator: knn
params:
  iterations: 5
  n_steps: 1
  gamma: 0.98
  epsilon: 0.15
  exploration: epsilon-greedy
  temperature: 0.2
  refits: 2
  buffer_size: 1000000
  action_grid: 3
  neighbours: 5
  scaling: range
  reward_scaling: fixed
  history: 1
  action_repeat: 1
env: CartPole-v1
env_kwargs: {}
max_episode_steps:
seed: 0
steps:
planned_steps:
checkpoints: []
scales:
  low: [-0.0963, -1.125073, -0.41887903213500977, -2.442084]
  high: [0.19592749999999998, 1.6069, 0.41887903213500977, 1.6427904999999987]
  bounded: [false, false, true, false]
  levels: [0, 0, 0, 0]
  mean: [0.03116375000000003, 0.13470625000000003, -0.0016539999999999984, -0.1616635]
  deviation: [0.06059628504238109, 0.5116304954612632, 0.0894752842074279, 0.8192693931288719]
  unused: []
  reward: 1.0
stochastic:
transitions: log.csv
format: 1
