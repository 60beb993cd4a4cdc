"""MLflow: the runs, the model and the UI."""
