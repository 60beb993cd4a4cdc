"""Worker processes, here or on a Dask cluster."""

# Importing and compiling make millions of objects that stay, and collecting among them takes a fifth of the time.
# For the same reason, our own processes skip the collection at their exit.
YOUNG_OBJECTS = 100_000
