"""Numbers as spreadsheets save them, with a decimal point or a decimal comma."""

import re
from collections.abc import Sequence
from decimal import Decimal
from functools import cache

_OTHER = {".": ",", ",": "."}
# As Chinese and Japanese keyboards type them, and a typeset minus. Digits of any script are read already.
_PLAIN_MARKS = str.maketrans("\uff0e\uff0c\uff0d\u2212", ".,--")


class StoredNumber(str):
    """A workbook's cell that holds a number, not text. It has a decimal point in every locale."""


def decimal_mark_of(cells: Sequence[str], delimiter: str | None) -> str | None:
    """The mark that a file's own numbers show it to use. None where that stays in doubt."""
    cells = [cell for cell in cells if not isinstance(cell, StoredNumber)]
    shown = {next(iter(readings)) for cell in cells if len(readings := _readings(cell)) == 1}
    if shown:
        return shown.pop() if len(shown) == 1 else None
    # Every mark has three digits after it. Trust only the one that goes with the delimiter.
    if delimiter is None:
        return None
    usual = "," if delimiter == ";" else "."
    return None if any(_OTHER[usual] in cell for cell in cells) else usual


def parse_number(cell: str, decimal_mark: str | None) -> Decimal:
    """The mark settles a number that could be read both ways, such as 1,250."""
    readings = _readings(cell)
    if isinstance(cell, StoredNumber) and "." in readings:
        return readings["."]
    if not readings:
        raise ValueError("is not a number")
    if len(set(readings.values())) == 1:
        return next(iter(readings.values()))
    if decimal_mark is None:
        either, other = sorted(readings.values())
        raise ValueError(f"could be {either} or {other}: leave out thousands marks, or add a fourth decimal")
    return readings[decimal_mark]


def _readings(cell: str) -> dict[str, Decimal]:
    """The cell's value by each decimal mark that it can be read with."""
    cell = cell.translate(_PLAIN_MARKS)
    readings = {}
    for mark in _OTHER:
        number, grouping = _patterns(mark)
        if number.fullmatch(cell):
            readings[mark] = Decimal(grouping.sub("", cell).replace(mark, "."))
    return readings


@cache
def _patterns(mark: str) -> tuple[re.Pattern[str], re.Pattern[str]]:
    """A number with this decimal mark, and whatever parts its thousands."""
    whole = rf"\d{{1,12}}|[1-9]\d{{0,2}}(?:[{_OTHER[mark]}\s'\u2019]\d{{3}}){{1,3}}"
    number = rf"[+-]?(?:(?:{whole})(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][+-]?\d\d?)?"
    return re.compile(number), re.compile(rf"[^\d{mark}eE+-]")
