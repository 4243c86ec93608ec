"""When two things that people typed are the same word."""

import unicodedata


def folded(name: str) -> str:
    """Without what typing changes: case, spaces, and the form of accents."""
    return " ".join(unicodedata.normalize("NFKC", name).replace("\u200b", "").casefold().split())
