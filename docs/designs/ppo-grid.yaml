# For finding a way through a grid, with a sparse reward.
learner: ppo
approximator: cnn
params:
  count_bonus: 0.05
