# A design from rl-advisor. Its last key is `format`.
learner: ppo
approximator: mlp
params:
  learning_rate: 0.0003
  n_steps: 256
  batch_size: 64
  n_epochs: 10
  gamma: 0.99
  gae_lambda: 0.95
  clip_range: 0.2
  normalize_advantage: true
  ent_coef: 0.0
  vf_coef: 0.5
  max_grad_norm: 0.5
  target_kl: 0.0
  log_std_init: 0.0
  ortho_init: true
  ordered_actions: false
  net_arch: [8]
  activation_fn: tanh
  scaling: running
  reward_scaling: running
  history: 1
  action_repeat: 1
env: Pendulum-v1
env_kwargs: {}
max_episode_steps: 200
seed: 0
steps: 1500
planned_steps: 1500
checkpoints: []
scales:
  low: [-1.0, -1.0, -8.0]
  high: [1.0, 1.0, 8.0]
  bounded: [true, true, true]
  levels: [0, 0, 0]
  mean: [-0.7746915497527217, 0.004109109601542501, 0.26357248851671716]
  deviation: [0.18292735823566447, 0.6052881146705548, 2.567170431373981]
  unused: []
  reward: 7.460960194396411
stochastic: false
format: 1
