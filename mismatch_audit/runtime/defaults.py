"""Defaults that both the library and `--help` need, without importing torch."""

SSIM = 0.8  # docs/leaks.md says how it was chosen
