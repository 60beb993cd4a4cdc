"""A run's folder, and all that lets a search outlast its process."""
