"""The public functions. `advisor` exports them."""
