# A design from rl-advisor. Its last key is `format`.
learner: sarsa
approximator: tiles
params:
  alpha: 0.678
  lambda: 0.544
  epsilon: 0.00367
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
seed: 952996942
steps: 14193071
planned_steps: 14895450
checkpoints: [312386, 626868, 943854, 1262931, 1584702, 1910215, 2244132, 2591198, 2836604, 3084359, 3335007, 3589400, 
    3849066, 4114831, 4398628, 4660811, 4923359, 5186155, 5449210, 5712661, 5976526, 6240678, 6505128, 6770036, 7035267, 
    7300992, 7567230, 7834001, 8101330, 8369060, 8637210, 8905995, 9175454, 9445619, 9716532, 9988238, 10260534, 
    10533721, 10807866, 11082741, 11358404, 11635259, 11913413, 12192602, 12472939, 12754554, 13037625, 13322369, 
    13609749, 13899480]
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
