"""Datasets of image files: which other files belong to which image, and how all of them move to another split."""
