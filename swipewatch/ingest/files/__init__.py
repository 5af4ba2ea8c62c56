"""Files as people save them: open, find the table, map its columns, settle its formats, load."""
