"""One file a stored format. Each writes chosen rows of a pooled dataset."""
