"""Writing a dataset in new splits, and the records that go with it."""
