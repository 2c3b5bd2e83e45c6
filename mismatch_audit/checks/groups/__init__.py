"""The `groups` check: related images, such as those of one patient or video, that lie in two splits."""
