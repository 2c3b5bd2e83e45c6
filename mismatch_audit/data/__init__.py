"""Image sets, named datasets, readers, writers and the remix's index procedure."""
