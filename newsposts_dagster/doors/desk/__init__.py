"""The editors' web desk. It has no rules of its own: each page calls the stages."""
