"""The `annotations` check: boxes, masks and label files that cannot be right."""
