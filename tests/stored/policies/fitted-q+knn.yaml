# A design from rl-advisor. Its last key is `format`.
learner: fitted-q
approximator: knn
params:
  iterations: 8
  n_steps: 1
  gamma: 0.9
  epsilon: 0.15
  exploration: epsilon-greedy
  temperature: 0.2
  refits: 1
  buffer_size: 1000000
  action_grid: 3
  neighbours: 5
  scaling: range
  reward_scaling: fixed
  history: 1
  action_repeat: 1
env: CartPole-v1
env_kwargs: {}
max_episode_steps: 500
seed: 0
steps: 300
planned_steps: 300
checkpoints: []
scales:
  low: [-0.14920694924890995, -1.4425796067714691, -0.41887903213500977, -1.8383206176757811]
  high: [0.1785557413101197, 1.1602730172872544, 0.41887903213500977, 2.188308081626893]
  bounded: [false, false, true, false]
  levels: [0, 0, 0, 0]
  mean: [0.032775226133202925, 0.08146259391516517, -0.019228436695239333, -0.14132131353296615]
  deviation: [0.06361789248247438, 0.6154394179875329, 0.10504370883638817, 0.9911460187028315]
  unused: []
  reward: 1.0
stochastic: false
format: 1
