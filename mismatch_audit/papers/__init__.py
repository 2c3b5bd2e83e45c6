"""The two papers' experiments, with their models and training."""
