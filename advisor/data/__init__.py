"""Logged transitions."""
