"""Evaluates a condition's tree for many rows at once, as NumPy columns."""
