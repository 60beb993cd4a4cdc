"""Estimating the state values of a given policy."""
