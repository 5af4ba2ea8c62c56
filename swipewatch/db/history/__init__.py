"""Reads stored rows as NumPy columns, for windows."""
