# A design from rl-advisor. Its last key is `format`.
learner: sarsa
approximator: tiles
params:
  alpha: 0.2
  lambda: 0.9
  epsilon: 0.1
  exploration: epsilon-greedy
  temperature: 0.2
  optimism: 5.0
  bonus: 1.0
  entropy_weight: 0.3
  control_weight: 0.3
  gamma: 0.999
  trace: auto
  step_size: constant
  decay_steps: 50000.0
  decay_visits: 100.0
  action_grid: 3
  tilings: 4
  resolution: 6
  coupling: 6
  scaling: range
  reward_scaling: fixed
  history: 1
  action_repeat: 4
env: MountainCar-v0
env_kwargs: {}
max_episode_steps: 200
seed: 1012782191
steps: 23717
planned_steps: 283450
checkpoints: [11772]
scales:
  low: [-1.2000000476837158, -0.07000000029802322]
  high: [0.6000000238418579, 0.07000000029802322]
  bounded: [true, true]
  levels: [0, 0]
  mean: [-0.5252431734061953, -0.00013904132605087248]
  deviation: [0.0765336119759487, 0.006422836416176047]
  unused: []
  reward: 1.0
stochastic: false
format: 1
