# A design from rl-advisor. Its last key is `format`.
learner: sac
approximator: mlp
params:
  learning_rate: 0.002
  buffer_size: 1000000
  learning_starts: 100
  batch_size: 32
  tau: 0.005
  gamma: 0.9
  train_freq: 4
  gradient_steps: 1
  n_steps: 1
  ent_coef: auto
  target_update_interval: 1
  target_entropy: auto
  ordered_actions: true
  net_arch: [8]
  activation_fn: relu
  scaling: range
  reward_scaling: fixed
  history: 1
  action_repeat: 1
env: Pendulum-v1
env_kwargs: {}
max_episode_steps: 200
seed: 0
steps: 1200
planned_steps: 1200
checkpoints: []
scales:
  low: [-1.0, -1.0, -8.0]
  high: [1.0, 1.0, 8.0]
  bounded: [true, true, true]
  levels: [0, 0, 0]
  mean: [-0.7925210757689043, -0.029141596271194642, 0.31313861080653166]
  deviation: [0.1675069859545399, 0.5856641735128066, 2.3318366146470852]
  unused: []
  reward: 7.438468480225318
stochastic: false
format: 1
