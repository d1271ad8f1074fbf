"""The ways in. A door reads a request, calls one action or query, and shows the result."""
