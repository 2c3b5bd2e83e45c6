"""Networks and their objectives."""
