"""The `shortcuts` check: what predicts the class, though it is no part of what an image shows."""
