"""`audit score`."""
