"""Strawberry types, inputs and scalars: what the API is. No SQL."""
