"""Quality scores, plots and the report."""
