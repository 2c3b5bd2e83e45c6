"""What the two papers published, and how it is set beside a result on their datasets."""
