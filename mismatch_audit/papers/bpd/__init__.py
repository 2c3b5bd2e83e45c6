"""`audit bpd`."""
