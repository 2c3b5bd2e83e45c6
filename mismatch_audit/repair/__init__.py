"""The commands that write a repaired dataset, and the advice on which to run."""
