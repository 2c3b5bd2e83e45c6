"""What is measured on an image, from one decoding, and the store that keeps it."""
