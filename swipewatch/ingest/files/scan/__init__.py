"""The first pass over the whole file, which settles how its values are to be read."""
