"""Brings labelled footage from files to the training code, and its results back."""
