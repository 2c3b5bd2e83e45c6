"""`audit split`."""
