"""Finds the table in a CSV or XLSX file as people save it: any delimiter, a title above, empty rows."""

import csv
import io
import re
import warnings
import zipfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from itertools import islice
from typing import Any

from hub.reports.numbers import StoredNumber
from protocol.errors import InputError

DELIMITERS = ",;\t|"
MOST_BYTES = 10_000_000
# A workbook is a zip, so a small file can hold a great deal.
MOST_UNPACKED_BYTES = 60_000_000
MOST_ROWS = 100_000
MOST_COLUMNS = 200
# With the empty ones: a few bytes of a workbook can stand for any number of those.
MOST_CELLS = 3_000_000
LAST_HEADER_ROW = 100

_TOTALS = re.compile(r"(grand |sub-? ?)?(totals?|sum):?", re.IGNORECASE)

IsHeading = Callable[[str], bool]
# By their number in a spreadsheet, without the empty ones.
Rows = dict[int, list[str]]


class _Formula(str):
    """One with no saved value, as in a workbook that a program wrote and no spreadsheet has saved since."""


@dataclass(frozen=True)
class Sheet:
    # None for a workbook.
    delimiter: str | None
    # In lower case, with words joined by `_`: `Along (m)` is `along_m`. Empty where no header was found.
    headings: Sequence[str]
    # Each has a cell for every heading.
    rows: Rows


def read_sheet(content: bytes, name: str, is_heading: IsHeading) -> Sheet:
    """The header is the first row with the most headings that the caller knows. Errors start with `name`."""
    if len(content) > MOST_BYTES:
        raise InputError(f"{name} is over the limit of {MOST_BYTES // 1_000_000} MB.")
    if content.startswith(b"PK\x03\x04"):
        delimiter, rows = None, _workbook_rows(content, name, is_heading)
    else:
        delimiter, rows = _text_rows(content, name, is_heading)

    known, header_number = _header(rows, is_heading)
    if not known:
        return Sheet(delimiter, (), {})
    headings = _headings(rows[header_number])
    wanted = [(index, heading) for index, heading in enumerate(headings) if is_heading(heading)]
    body = {}
    for number, cells in rows.items():
        if number <= header_number or _headings(cells) == headings:
            continue
        if delimiter and any(cells[len(headings) :]):
            raise InputError(
                f"{name}, row {number}: too many cells. Is there a {delimiter!r} outside quotes?"
            )
        body[number] = cells[: len(headings)] + [""] * (len(headings) - len(cells))
        read = {heading: body[number][index] for index, heading in wanted}
        unsaved = [heading for heading, cell in read.items() if isinstance(cell, _Formula)]
        if unsaved and not any(map(says_total, read.values())):
            raise InputError(
                f"{name}, row {number}: {unsaved[0]} is a formula with no saved value. "
                "Open the file in a spreadsheet and save it again."
            )
    return Sheet(delimiter, headings, body)


def says_total(cell: str) -> bool:
    return _TOTALS.fullmatch(cell) is not None


def _header(rows: Rows, is_heading: IsHeading) -> tuple[int, int]:
    """How many headings the best row has, and its number."""
    top = (number for number in range(1, LAST_HEADER_ROW + 1) if number in rows)
    candidates = [(sum(map(is_heading, _headings(rows[number]))), number) for number in top]
    return max(candidates, key=lambda candidate: candidate[0], default=(0, 0))


def _headings(cells: Sequence[str]) -> list[str]:
    return ["_".join(re.findall(r"[^\W_]+", cell.lower())) for cell in cells]


def _numbered(rows: Iterable[list[str]], name: str) -> Rows:
    numbered = {}
    cell_count = 0
    for number, cells in enumerate(rows, start=1):
        cell_count += len(cells) or 1
        if cell_count > MOST_CELLS:
            raise InputError(f"{name} is over the limit of {MOST_CELLS:,} cells, empty ones included.")
        if not any(cells):
            continue
        if number > MOST_ROWS:
            raise InputError(f"{name} is over the limit of {MOST_ROWS:,} rows.")
        if any(cells[MOST_COLUMNS:]):
            raise InputError(f"{name}, row {number}: it is over the limit of {MOST_COLUMNS} columns.")
        numbered[number] = cells[:MOST_COLUMNS]
    return numbered


def _text_rows(content: bytes, name: str, is_heading: IsHeading) -> tuple[str, Rows]:
    try:
        text = content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(f"{name} is not UTF-8 text. Save it as CSV UTF-8, or as XLSX.") from error

    def known_with(delimiter: str) -> int:
        top = islice(_csv_cells(text, name, delimiter, strict=False), LAST_HEADER_ROW)
        return _header(_numbered(top, name), is_heading)[0]

    delimiter = max(DELIMITERS, key=known_with)
    # Strictly now, or a quote that is never closed would swallow the rows after it.
    return delimiter, _numbered(_csv_cells(text, name, delimiter, strict=True), name)


def _csv_cells(text: str, name: str, delimiter: str, *, strict: bool) -> Iterator[list[str]]:
    lines = io.StringIO(text, newline=None)
    number = 1
    try:
        for cells in csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict):
            yield [cell.strip() for cell in cells]
            number += 1
    except csv.Error as error:
        raise InputError(f"{name}, row {number}: {error}. Check its quotes.") from error


def _workbook_rows(content: bytes, name: str, is_heading: IsHeading) -> Rows:
    """Those of the one visible sheet with the best header."""
    try:
        sheets = _visible_sheets(content, name)
    except InputError:
        raise
    except Exception as error:
        # openpyxl passes on whatever its zip and XML readers raise.
        raise InputError(f"{name} is damaged, or not an XLSX workbook. Save it as XLSX or CSV.") from error
    known = {title: _header(rows, is_heading)[0] for title, rows in sheets.items()}
    most = max(known.values(), default=0)
    best = [title for title in sheets if known[title] == most > 0]
    if len(best) > 1:
        raise InputError(f"{name} has such a table on both {best[0]!r} and {best[1]!r}. Keep one sheet.")
    return sheets[best[0]] if best else {}


def _visible_sheets(content: bytes, name: str) -> dict[str, Rows]:
    from openpyxl import load_workbook

    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        if sum(member.file_size for member in archive.infolist()) > MOST_UNPACKED_BYTES:
            raise InputError(f"{name} unpacks to over the limit of {MOST_UNPACKED_BYTES // 1_000_000} MB.")
    # They are about styles and extensions, which are not read.
    warnings.filterwarnings("ignore", module="openpyxl")
    # openpyxl gives either the saved values or the formulas.
    with (
        closing(load_workbook(io.BytesIO(content), read_only=True, data_only=True)) as values,
        closing(load_workbook(io.BytesIO(content), read_only=True)) as formulas,
    ):
        return {
            sheet.title: _numbered(_sheet_cells(sheet, formulas[sheet.title]), name)
            for sheet in values.worksheets
            if sheet.sheet_state == "visible"
        }


def _sheet_cells(values: Any, formulas: Any) -> Iterator[list[str]]:
    for sheet in (values, formulas):
        # Some programs state a size that is too small, and rows would be lost.
        sheet.reset_dimensions()
    for saved, typed in zip(values.rows, formulas.rows, strict=True):
        yield [
            # A formula that gave empty text has a saved type, and no value either.
            _Formula("=")
            if source.data_type == "f" and cell.value is None and cell.data_type == "n"
            else _cell(cell.value)
            for cell, source in zip(saved, typed, strict=True)
        ]


def _cell(value: object) -> str:
    if type(value) in (int, float):
        # Spreadsheets keep 15 digits. Any more are rounding noise.
        return StoredNumber(f"{value:.15g}")
    return "" if value is None else str(value).strip()
