"""Clients and building blocks that every stage shares."""
