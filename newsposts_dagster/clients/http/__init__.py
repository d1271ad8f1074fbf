"""HTTP: a guarded fetcher for strangers' URLs, and single requests to platforms."""
