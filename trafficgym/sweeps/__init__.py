"""Many evaluations and training runs, on local processes or a Ray cluster."""
