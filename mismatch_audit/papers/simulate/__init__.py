"""`audit simulate`."""
