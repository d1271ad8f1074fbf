"""Running Dagster. Only this folder may use its internals, and test_dagster_internals.py tests each use."""
