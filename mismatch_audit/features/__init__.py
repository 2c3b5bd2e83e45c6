"""Extractors, image properties and the feature cache."""
