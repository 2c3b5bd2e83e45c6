"""One file an audit: a dataset and options in, a frozen result out."""
