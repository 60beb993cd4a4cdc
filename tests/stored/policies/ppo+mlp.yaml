# A design from rl-advisor. Its last key is `format`.
learner: ppo
approximator: mlp
params:
  learning_rate: 0.0003
  n_steps: 512
  batch_size: 64
  n_epochs: 10
  gamma: 0.9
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
  scaling: range
  reward_scaling: fixed
  history: 1
  action_repeat: 1
env: CartPole-v1
env_kwargs: {}
max_episode_steps: 500
seed: 0
steps: 1200
planned_steps: 1200
checkpoints: []
scales:
  low: [-0.1459604197740555, -1.4222888135910035, -0.41887903213500977, -1.8209213209152222]
  high: [0.1768147176504135, 1.15863365650177, 0.41887903213500977, 2.163437452316284]
  bounded: [false, false, true, false]
  levels: [0, 0, 0, 0]
  mean: [0.029824992654440823, 0.03825992394361443, -0.0027260565372227235, -0.0500341706670994]
  deviation: [0.059477548121625604, 0.5958475569674208, 0.10613465940927667, 0.9708434596749068]
  unused: []
  reward: 1.0
stochastic: false
format: 1
