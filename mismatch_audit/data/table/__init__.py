"""A dataset as a table with one row an image: its splits, labels, groups and other columns."""
