"""Images that share a part: overlapping tiles, deep crops, mosaics, and a photo with something pasted on."""
