"""Strawberry types, inputs and scalars: what the API is. No SQL."""

from swipewatch.schema.enums import describe_enums

# Before any type names one of them, or Strawberry would make an enum of its own without a description.
describe_enums()
