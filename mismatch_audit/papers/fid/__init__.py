"""`audit fid`."""
