"""A policy as data, its file, and the kernel with which it acts."""
