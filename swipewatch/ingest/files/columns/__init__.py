"""Decides, from the header and the first rows, which columns fill which field."""
