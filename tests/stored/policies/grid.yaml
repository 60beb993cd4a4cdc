# A design from rl-advisor. Its last key is `format`.
learner: sarsa
approximator: fourier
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
  action_grid: 5
  order: 2
  scaling: range
  reward_scaling: fixed
  history: 1
  action_repeat: 1
env: Pendulum-v1
env_kwargs: {}
max_episode_steps: 200
seed: 0
steps: 3000
planned_steps: 3000
checkpoints: []
scales:
  low: [-1.0, -1.0, -8.0]
  high: [1.0, 1.0, 8.0]
  bounded: [true, true, true]
  levels: [0, 0, 0]
  mean: [-0.37895847013257195, -0.035662719435197304, 0.36173759621648205]
  deviation: [0.6581789721216385, 0.6495529917132828, 3.214546593872367]
  unused: []
  reward: 6.856930799196309
stochastic: false
format: 1
