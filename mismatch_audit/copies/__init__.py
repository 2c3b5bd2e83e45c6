"""Finding the images that are copies of one another."""
