"""The commands that are made of checks."""
