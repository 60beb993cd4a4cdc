"""Mistakes in how a task is modelled, found by measurement. Each check has a file of its own."""
