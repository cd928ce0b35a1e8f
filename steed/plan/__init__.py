"""Immutable expressions and plan nodes, the functions that they call, and the optimizer."""
