"""Measurements beside peers. From the repository's root, run `python -m benchmarks` or `python -m benchmarks.NAME`."""
