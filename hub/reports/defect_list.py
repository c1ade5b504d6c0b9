"""A roll's defects as a table: ours, or an inspector's own."""

import csv
import io
import re
from collections.abc import Iterable, Mapping, Sequence
from decimal import Decimal
from pathlib import Path
from string import ascii_letters
from unicodedata import normalize

from hub.reports.numbers import decimal_mark_of, parse_number
from hub.reports.sheet import MOST_BYTES, Sheet, read_sheet, says_total
from protocol.errors import InputError
from protocol.files import read_bytes
from protocol.geometry import WebBox
from protocol.roll.coverage import Stretch
from protocol.roll.grading import Cloth
from protocol.roll.joining import Defect
from protocol.roll.summary import RollSummary
from protocol.roll.units import UM_PER, Scale, to_um, unit_named

# A row of this class is a stretch and no defect. Without such rows, missed cloth would read as clean.
UNINSPECTED = "uninspected"

_MEASURES = ("along", "length", "width", "across", "left_edge", "right_edge")
_REQUIRED = {"class": "class", "along": "along_m or along_yd", "length": "length_mm or length_in"}
# Spreadsheets run a cell that starts so as a formula, unless an apostrophe comes first.
_FORMULA = r"\s*[=+\-@]"
# Tells Excel that the file is UTF-8.
_BOM = "\ufeff"

Cell = str | int | Decimal | None


def write_defect_list(summary: RollSummary) -> str:
    return as_csv(defect_table(summary, summary.scale))


def defect_table(summary: RollSummary, scale: Scale) -> list[Sequence[Cell]]:
    """With its header. Measures are to the micrometre, so that it grades the same when read back."""
    units = dict.fromkeys(_MEASURES, scale.short_unit) | {"along": scale.long_unit}
    table: list[Sequence[Cell]] = [
        ["class", *(f"{name}_{unit}" for name, unit in units.items()), "points", "note"]
    ]

    def add(name: str, measures_um: tuple[int, ...], points: int | None, note: str) -> None:
        cells = [_number(um, unit) for um, unit in zip(measures_um, units.values(), strict=False)]
        table.append([name, *cells, *[None] * (len(units) - len(cells)), points, note])

    for defect, award in zip(summary.defects, summary.grade.awards, strict=True):
        box = defect.place
        measures_um = (box.along_um, box.length_um, box.width_um, box.across_um, *(defect.edges_um or ()))
        add(defect.flaw_class, measures_um, award.points, award.note)
    for stretch in summary.uninspected:
        add(UNINSPECTED, (stretch.from_um, stretch.to_um - stretch.from_um), None, stretch.description)
    return table


def as_csv(table: Iterable[Sequence[Cell]]) -> str:
    text = io.StringIO()
    csv.writer(text).writerows(map(_never_a_formula, row) for row in table)
    return _BOM + text.getvalue()


def _number(length_um: int, unit: str) -> Decimal:
    return Decimal(f"{length_um / UM_PER[unit]:.7f}".rstrip("0").rstrip("."))


def _never_a_formula(cell: Cell) -> Cell:
    return f"'{cell}" if isinstance(cell, str) and re.match(_FORMULA, cell) else cell


def read_defect_list(path: Path, length_um: int, width_um: int) -> tuple[list[Defect], Cloth]:
    return parse_defect_list(read_bytes(path, MOST_BYTES), str(path), length_um, width_um)


def parse_defect_list(
    content: bytes, file_name: str, length_um: int, width_um: int
) -> tuple[list[Defect], Cloth]:
    """The defects on a roll of this size, and the roll with any stretches that the list says were missed."""
    sheet = read_sheet(content, file_name, lambda heading: _meaning(heading) is not None)
    columns = _columns(file_name, sheet)
    class_index = columns.pop("class")
    units = {index: _unit_of(sheet.headings[index]) for index in columns.values()}
    rows = {
        number: cells
        for number, cells in sheet.rows.items()
        if not says_total(cells[class_index])
        and not all(unit_named(cells[index].strip("()[]")) == unit for index, unit in units.items())
    }
    numbers = [_amount_and_unit(cells[index])[0] for cells in rows.values() for index in columns.values()]
    decimal_mark = decimal_mark_of(numbers, sheet.delimiter)

    defects, uninspected = [], []
    for number, cells in rows.items():
        try:
            measures_um = {
                name: _measure_um(name, sheet.headings[index], cells[index], decimal_mark)
                for name, index in columns.items()
                if cells[index] or name in _REQUIRED
            }
            if measures_um["along"] > length_um:
                raise ValueError(f"it starts at {cells[columns['along']]}, which is past the roll's end")
            defect = _defect(cells[class_index], measures_um, width_um)
        except ValueError as error:
            raise InputError(f"{file_name}, row {number}: {error}.") from error
        if defect.flaw_class.lower() == UNINSPECTED:
            from_um = defect.place.along_um
            uninspected.append(
                Stretch(from_um, min(from_um + defect.place.length_um, length_um), UNINSPECTED)
            )
        else:
            defects.append(defect)
    return defects, Cloth(length_um, width_um, uninspected)


def _meaning(heading: str) -> str | None:
    if heading == "class" or heading in _MEASURES:
        return heading
    measure = heading.rpartition("_")[0]
    return measure if measure in _MEASURES else None


def _columns(file_name: str, sheet: Sheet) -> dict[str, int]:
    columns: dict[str, int] = {}
    for index, heading in enumerate(sheet.headings):
        name = _meaning(heading)
        if name is None:
            continue
        if name != "class" and _unit_of(heading) is None:
            raise InputError(
                f"{file_name}: the column {heading} needs one of {', '.join(UM_PER)}, as in {name}_mm."
            )
        if name in columns:
            raise InputError(f"{file_name}: two columns give {name}. Keep one.")
        columns[name] = index
    if missing := [spelling for name, spelling in _REQUIRED.items() if name not in columns]:
        raise InputError(f"{file_name} lacks a column: it needs {'; '.join(missing)}.")
    return columns


def _unit_of(heading: str) -> str | None:
    return unit_named(heading.rpartition("_")[2])


def _amount_and_unit(cell: str) -> tuple[str, str | None]:
    """People type `7.1 m` even under a heading that gives the unit."""
    amount = cell.rstrip(ascii_letters + '"')
    unit = unit_named(cell[len(amount) :]) if amount != cell else None
    return (amount.rstrip(), unit) if unit else (cell, None)


def _measure_um(name: str, heading: str, cell: str, decimal_mark: str | None) -> int:
    if not cell:
        raise ValueError(f"{heading} is empty")
    number, own_unit = _amount_and_unit(cell)
    try:
        amount = parse_number(number, decimal_mark)
    except ValueError as error:
        raise ValueError(f"{heading} {cell!r} {error}") from error
    # Places across are from a datum, which may lie on the cloth.
    if amount < 0 and name in ("along", "length", "width"):
        raise ValueError(f"{heading} {cell!r} is negative")
    return to_um(amount, own_unit or _unit_of(heading) or "")


def _defect(class_cell: str, measures_um: Mapping[str, int], roll_width_um: int) -> Defect:
    if not class_cell:
        raise ValueError("class is empty, and a hole scores more than other defects")
    class_cell = " ".join(normalize("NFC", class_cell).split())
    if re.search(r"[\x00-\x1f]", class_cell):
        raise ValueError(f"class {class_cell!r} has a control character in it")
    get = measures_um.get
    left_um = get("left_edge", 0)
    return Defect(
        flaw_class=re.sub(f"^'(?={_FORMULA})", "", class_cell),
        place=WebBox(measures_um["along"], get("across", 0), measures_um["length"], get("width", 0)),
        edges_um=(left_um, get("right_edge", left_um + roll_width_um)) if "across" in measures_um else None,
    )
