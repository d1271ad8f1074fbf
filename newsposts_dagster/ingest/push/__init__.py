"""Pings, by a secret URL or from a WebSub hub. A ping only makes its source due."""
