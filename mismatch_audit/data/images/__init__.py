"""Lazy sets of images, and how each kind of stored image becomes uint8 RGB."""
