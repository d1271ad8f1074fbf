"""Which item an entry belongs to."""
