"""Arrays in, numbers out: no files and no networks."""
