"""Makers. Each takes a graph and one of its values, adds a few nodes on it, and returns their result."""
