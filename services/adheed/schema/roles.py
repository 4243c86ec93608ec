"""What a key may do. Apart from the rest, so that the command line can name it without loading that."""

from enum import StrEnum


class Role(StrEnum):
    PLATFORM = "platform"
    ANALYST = "analyst"  # can only read
