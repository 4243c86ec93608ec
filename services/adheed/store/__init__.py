"""Ordered tables of bytes, with atomic commits. No analytics live here."""
