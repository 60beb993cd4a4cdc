"""A design as a script for another library."""
