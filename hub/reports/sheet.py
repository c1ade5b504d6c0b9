"""Finds the table in a CSV file as people save it: any delimiter, a title above, empty rows between."""

import csv
import io
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from protocol.errors import InputError

DELIMITERS = ",;\t|"


@dataclass(frozen=True)
class Sheet:
    delimiter: str
    # In lower case, with words joined by `_`: `Along (m)` is `along_m`.
    headings: Sequence[str]
    # By their number in a spreadsheet. Each has a cell for every heading.
    rows: dict[int, list[str]]


def read_sheet(path: Path, is_heading: Callable[[str], bool]) -> Sheet:
    """The header is the first row with the most headings that the caller knows."""
    try:
        text = path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text. Save it as CSV UTF-8.") from error

    known = {
        (delimiter, number): sum(map(is_heading, _headings(cells)))
        for delimiter in DELIMITERS
        for number, cells in _rows(path, text, delimiter, strict=False).items()
    }
    if not any(known.values()):
        return Sheet(",", (), {})
    delimiter, header_number = max(known, key=known.__getitem__)
    # Strictly now, or a quote that is never closed would swallow the rows after it.
    rows = _rows(path, text, delimiter, strict=True)
    headings = _headings(rows[header_number])

    body = {}
    for number, cells in rows.items():
        if number <= header_number or _headings(cells) == headings:
            continue
        if any(cells[len(headings) :]):
            raise InputError(
                f"{path}, row {number}: too many cells. Is there a {delimiter!r} outside quotes?"
            )
        body[number] = cells + [""] * (len(headings) - len(cells))
    return Sheet(delimiter, headings, body)


def _rows(path: Path, text: str, delimiter: str, *, strict: bool) -> dict[int, list[str]]:
    rows = []
    try:
        for cells in csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=strict):
            rows.append([cell.strip() for cell in cells])
    except csv.Error as error:
        raise InputError(f"{path}, row {len(rows) + 1}: {error}. Check its quotes.") from error
    return {number: cells for number, cells in enumerate(rows, start=1) if any(cells)}


def _headings(cells: Sequence[str]) -> list[str]:
    return ["_".join(re.findall(r"[^\W_]+", cell.lower())) for cell in cells]
