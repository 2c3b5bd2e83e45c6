"""Wrong labels, and what predicts a label though it should not."""
