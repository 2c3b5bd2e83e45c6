"""One module or folder a check, and the commands that run them."""
