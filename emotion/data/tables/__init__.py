"""Reads a table as its users saved it: rows, headings, times and paths. `sources/table.py` makes the manifest."""
