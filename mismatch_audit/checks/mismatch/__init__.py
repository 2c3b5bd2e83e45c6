"""The `mismatch` check: whether each split comes from the distribution of train, and how it differs."""
