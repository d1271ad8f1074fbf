"""All that a person can do, one function each."""
