"""The `labels` check: classes whose labels are wrong in a held-out split, and single doubtful labels."""
