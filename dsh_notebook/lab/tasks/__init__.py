"""Tasks, and reading them from files, logs and tables."""
