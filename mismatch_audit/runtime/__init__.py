"""Errors, devices, files, executors and progress."""
