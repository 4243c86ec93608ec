"""Numbers as people type them and spreadsheets save them, in a file whose decimal mark may be a point or a comma."""

from __future__ import annotations

import math
import re
from contextlib import suppress
from typing import NamedTuple

_THOUSANDS_OR_DECIMAL = re.compile(r"[-+]?[1-9]\d{0,2}([.,])\d{3}")
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}([.,\s'’])\d{3}(?:\1\d{3})*(?:(?!\1)[.,]\d+)?")
_CLOCK = re.compile(r"(?:(\d+):(?=[0-5]?\d:))?(\d+):([0-5]\d(?:[.,]\d+)?)")
# What follows a mark that can only be a decimal one, to the end of its cell.
_DECIMALS = rb"(?:(?<=\d.)(?:\d\d?|\d{4,})|(?:(?<=\D0.)|(?<=\d{4}.))\d{3})(?:[eE][-+]?\d+)?[ %]*"


class AmbiguousError(ValueError):
    """Its message follows the cell's value."""


class Marks(NamedTuple):
    """What 1.234 and 1,234 mean in one file. If nothing here says, they are refused."""

    decimal_point: bool
    decimal_comma: bool
    thousands_comma: bool


def marks(content: bytes, separator: str) -> Marks:
    """From the cells that leave no doubt. Semicolons come from countries where a point can mark thousands."""
    ends = rb"(?![^%b\r\n\"])" % re.escape(separator.encode())
    point = bool(re.search(rb"\." + _DECIMALS + ends, content))
    if separator == ",":
        comma = bool(re.search(rb'"-?(?:0,\d+|\d+,(?:\d\d?|\d{4,}))%?"', content))
        return Marks(point or not comma, comma and not point, point and not comma)
    comma = bool(re.search(b"," + _DECIMALS + ends, content))
    return Marks(not comma and (point or separator != ";"), comma, point and not comma)


def number(text: str, marks: Marks, largest: float = math.inf) -> float | None:
    """None if it is not one. `largest` can rule out that a mark is for thousands."""
    if "_" in text:  # Python would read 2024_01 as a number.
        return None
    if marks.decimal_point or "." not in text:
        try:  # Most cells end here.
            return float(text.replace(",", ".") if marks.decimal_comma else text)
        except ValueError:
            pass
    text = text.replace("−", "-").removesuffix("°")
    if text.endswith("%"):
        percent = number(text.rstrip("% \xa0\u202f"), marks, 100 * largest)
        return None if percent is None else percent / 100
    if unsure := _THOUSANDS_OR_DECIMAL.fullmatch(text):
        whole = text.replace(unsure[1], "")
        decimal = marks.decimal_point if unsure[1] == "." else marks.decimal_comma
        if not decimal and abs(float(whole)) <= largest:
            if not (unsure[1] == "," and marks.thousands_comma):
                raise AmbiguousError(f"which could be thousands or a decimal; write {whole} or {text}0")
            text = whole
    elif marked := _THOUSANDS.fullmatch(text):
        text = text.replace(marked[1], "")
    with suppress(ValueError):
        return float(text.replace(",", "."))
    return None


def clock(text: str) -> float | None:
    """The seconds in m:ss or h:mm:ss."""
    if not (parts := _CLOCK.fullmatch(text)):
        return None
    return 3600 * int(parts[1] or 0) + 60 * int(parts[2]) + float(parts[3].replace(",", "."))
