"""Fitting and evaluation, on measurements that are already taken."""
