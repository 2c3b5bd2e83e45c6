"""`audit classifier`."""
