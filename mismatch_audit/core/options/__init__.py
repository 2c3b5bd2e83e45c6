"""Each command's options: its flags, and the keywords of its function. Nothing here imports torch."""
