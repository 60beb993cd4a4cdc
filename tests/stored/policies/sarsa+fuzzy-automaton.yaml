# A design from rl-advisor. Its last key is `format`.
learner: sarsa
approximator: fuzzy-automaton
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
  gamma: 0.9
  trace: auto
  step_size: constant
  decay_steps: 50000.0
  decay_visits: 100.0
  action_grid: 3
  resolution: 4
  rounds: 3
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
