"""Read-only answers about what the pipeline did."""
