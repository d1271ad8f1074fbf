"""All that leans on Dagster's instance and internals."""
