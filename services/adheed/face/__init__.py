"""Pixels in, measurements out: the only part of adheed that looks at a face."""
