"""The `copies` check: images that are in two splits, twice in one, or in another dataset."""
