"""An open environment, and what random play finds out about it."""
