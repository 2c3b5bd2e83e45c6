"""`audit gaps`."""
