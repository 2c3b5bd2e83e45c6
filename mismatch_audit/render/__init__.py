"""Blocks drawn in the terminal, on a page and as files."""
