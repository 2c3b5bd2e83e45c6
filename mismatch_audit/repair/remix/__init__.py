"""`audit remix`."""
