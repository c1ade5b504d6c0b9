"""A colour chart's CIELAB values, from a CSV file or a workbook."""

from hub.reports.numbers import decimal_mark_of, parse_number
from hub.reports.sheet import read_sheet
from protocol.calibration import Triple
from protocol.errors import InputError

# Plain, or as a spectrophotometer's software heads them.
HEADINGS = [(axis, f"lab_{axis}", f"cie_{axis}") for axis in "lab"]


def parse_chart_values(content: bytes, name: str) -> list[Triple]:
    sheet = read_sheet(content, name, lambda heading: any(heading in names for names in HEADINGS))
    found = [[at for at, heading in enumerate(sheet.headings) if heading in names] for names in HEADINGS]
    if any(len(columns) != 1 for columns in found):
        raise InputError(f"{name} needs one column each headed L, a and b, and a row for each patch.")
    rows = {number: [cells[at] for [at] in found] for number, cells in sheet.rows.items()}
    mark = decimal_mark_of([cell for cells in rows.values() for cell in cells], sheet.delimiter)
    values = []
    for number, cells in rows.items():
        try:
            lightness, a, b = (float(parse_number(cell, mark)) for cell in cells)
        except ValueError as error:
            raise InputError(f"{name}, row {number}: one of {cells} {error}.") from error
        if not (0 <= lightness <= 100 and max(abs(a), abs(b)) <= 150):
            raise InputError(f"{name}, row {number}: {cells} is no CIELAB colour.")
        values.append((lightness, a, b))
    return values
