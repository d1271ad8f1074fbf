"""The ledger, and the one dispatcher that writes to platforms."""
