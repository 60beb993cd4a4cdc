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
  resolution: 3
  coupling: 2
  scaling: range
  reward_scaling: fixed
  history: 2
  action_repeat: 2
env: CartPole-v1
env_kwargs: {}
max_episode_steps: 500
seed: 0
steps: 3000
planned_steps: 3000
checkpoints: []
scales:
  low: [-0.3874552240967751, -1.4271471416950225, -0.41887903213500977, -1.9803290498256683]
  high: [0.2109866391122342, 1.283782529830937, 0.41887903213500977, 2.0236098158359552]
  bounded: [false, false, true, false]
  levels: [0, 0, 0, 0]
  mean: [0.004574760436692124, -0.02964010756692906, -0.012345908018613495, -0.013128353221499621]
  deviation: [0.09714407932758877, 0.6414202934942302, 0.10456232874342063, 0.9593101793441783]
  unused: []
  reward: 1.0
stochastic: false
format: 1
