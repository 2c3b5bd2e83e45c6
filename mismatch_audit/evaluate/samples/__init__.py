"""`audit samples`."""
