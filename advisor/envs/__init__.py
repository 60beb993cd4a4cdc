"""Find an environment, make it canonical, check what it returns, and host it for compiled code."""
