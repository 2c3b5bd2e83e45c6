"""One file a stored format. Each turns files into a `RawSplit`."""
