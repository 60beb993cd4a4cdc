"""What sits between simulator and learner, in training and in a saved policy alike."""
