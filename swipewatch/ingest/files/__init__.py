"""Imports files as people save them.

`reader.open_file` opens one (`formats`), maps its columns to fields (`columns`) and reads it through once to
settle how its values are written (`scan`). `importing.run_import` then parses, validates and stores it.
"""
