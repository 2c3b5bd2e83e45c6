"""A dataset as a table, and the formats that it is read from and written to."""
