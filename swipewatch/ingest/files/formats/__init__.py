"""Opens a file of any format as named columns of text."""
