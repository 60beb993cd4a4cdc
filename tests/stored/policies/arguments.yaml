# A design from rl-advisor. Its last key is `format`.
learner: q-learning
approximator: table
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
  scaling: range
  reward_scaling: fixed
  history: 1
  action_repeat: 1
env: FrozenLake-v1
env_kwargs: {is_slippery: false}
max_episode_steps: 30
seed: 0
steps: 20000
planned_steps: 20000
checkpoints: []
scales:
  low: [0.0]
  high: [15.0]
  bounded: [true]
  levels: [16]
  mean: [2.5874834728955487]
  deviation: [3.1425571251043243]
  unused: []
  reward: 0.03162277660168379
stochastic: false
format: 1
