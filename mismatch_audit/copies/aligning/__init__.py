"""The search that aligns two images before it compares them. It knows no splits, and needs no weights."""
