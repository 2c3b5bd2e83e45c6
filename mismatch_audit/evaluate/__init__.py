"""The commands that evaluate a user's model."""
