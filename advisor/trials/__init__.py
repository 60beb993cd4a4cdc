"""Designs and policies, their files, and the running and scoring of one trial."""
