"""MLflow, the files of a run, and the terminal."""
