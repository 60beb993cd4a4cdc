# A design from rl-advisor. Its last key is `format`.
learner: sarsa
approximator: tiles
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
  tilings: 2
  resolution: 40
  coupling: 6
  scaling: range
  reward_scaling: fixed
  history: 1
  action_repeat: 1
env: CartPole-v1
env_kwargs: {}
max_episode_steps: 500
seed: 0
steps: 1500
planned_steps: 1500
checkpoints: []
scales:
  low: [-0.16836243867874146, -1.3913695096969605, -0.41887903213500977, -1.947692584991455]
  high: [0.21723055541515326, 1.2472148656845072, 0.41887903213500977, 2.1255393505096407]
  bounded: [false, false, true, false]
  levels: [0, 0, 0, 0]
  mean: [0.02652101200985034, 0.031462850160491856, -0.004055934476590952, -0.036716282714783034]
  deviation: [0.07126780181266314, 0.6269008895423301, 0.10530546978496612, 0.9932120725267076]
  unused: []
  reward: 1.0
stochastic: false
format: 1
