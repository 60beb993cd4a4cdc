"""Learners that train neural networks on minibatches."""
