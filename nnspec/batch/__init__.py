"""Many sources at once: jobs, workers and the report."""
