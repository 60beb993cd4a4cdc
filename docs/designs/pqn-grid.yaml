# For games on a grid, with discrete actions and cheap steps.
learner: pqn
approximator: cnn
params:
  n_envs: 32
