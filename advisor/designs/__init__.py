"""A learner, an approximator and their parameters, and the file that holds them."""
