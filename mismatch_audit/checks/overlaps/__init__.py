"""The check `overlaps`: images of two splits that share a part."""
