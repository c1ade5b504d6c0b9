import io
import re
import zipfile
from datetime import date

import pytest
from openpyxl import Workbook

from hub.reports.defect_list import parse_defect_list
from hub.reports.sheet import MOST_BYTES, MOST_ROWS, MOST_UNPACKED_BYTES, read_sheet
from protocol.errors import InputError
from tests.protocol.roll.made import um

HEADER = ["Class", "Along (m)", "Length (mm)"]


def workbook(**sheets):
    book = Workbook(write_only=True)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        sheet.sheet_state = "hidden" if title == "hidden" else "visible"
        for row in rows:
            sheet.append(row)
    saved = io.BytesIO()
    book.save(saved)
    return saved.getvalue()


def zipped(content):
    saved = io.BytesIO()
    with zipfile.ZipFile(saved, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("content.xml", content)
    return saved.getvalue()


def places(content):
    defects, _ = parse_defect_list(content, "list", um(2000), um(1.5))
    return [(defect.place.along_um, defect.place.length_um) for defect in defects]


@pytest.mark.parametrize(
    "content",
    [
        b"Roll 7\r\rcode;Name\r;\r007;Twill",
        workbook(a=[["Roll 7"], [], ["code", "Name"], [], ["007", "Twill"]]),
    ],
    ids=["csv", "xlsx"],
)
def test_rows_keep_their_numbers(content):
    sheet = read_sheet(content, "articles", {"code", "name"}.__contains__)
    assert (sheet.headings, sheet.rows) == (["code", "name"], {5: ["007", "Twill"]})


def test_a_stored_number_is_never_in_doubt_and_settles_no_typed_one():
    assert places(workbook(a=[HEADER, ["hole", 1.234, "2,5"], ["hole", "1,250", 0.1 + 0.2]])) == [
        (um(1.234), 2_500),
        (um(1.25), 300),
    ]
    with pytest.raises(InputError, match=r"row 2: length_mm '1,250' could be"):
        places(workbook(a=[HEADER, ["hole", 1.5, "1,250"]]))


def test_the_list_may_be_on_any_visible_sheet():
    rows = [HEADER, ["hole", 1, 2, None, "a note beside the table"]]
    assert places(workbook(cover=[["Class", "A"]], hidden=rows, flaws=rows)) == [(um(1), 2_000)]


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: workbook(a=[HEADER], b=[HEADER]), "on both 'a' and 'b'"),
        (
            lambda: workbook(a=[HEADER, [], ["hole", date(2027, 5, 1), 2]]),
            "row 3: along_m .* is not a number",
        ),
        (lambda: workbook(a=[HEADER, ["hole", True, 2]]), "row 2: along_m 'True' is not a number"),
        (lambda: workbook(a=[]), "lacks a column"),
        (lambda: workbook(a=[HEADER])[:-40], "damaged, or not an XLSX"),
        (lambda: zipped("<another kind of document/>"), "damaged, or not an XLSX"),
        (lambda: zipped(bytes(MOST_UNPACKED_BYTES + 1)), "unpacks to over the limit of 60 MB"),
        (lambda: bytes(MOST_BYTES + 1), "over the limit of 10 MB"),
        (lambda: b"class\n" * (MOST_ROWS + 1), "over the limit of 100,000 rows"),
        (lambda: (b"," * 999 + b"\n") * 3_001, "over the limit of 3,000,000 cells"),
        (lambda: b"class," * 201, "row 1: it is over the limit of 200 columns"),
    ],
)
def test_a_file_that_cannot_be_read_names_the_cause(make, cause):
    with pytest.raises(InputError, match=cause):
        places(make())


def with_formula(saved_as):
    """A list whose width is a formula, as the program that saved it wrote that cell's value."""
    rows = [[*HEADER, "Width (mm)", "Note"], ["slub", 1, 2, "=300", "=1"], ["Total", None, "=SUM(C2)"]]
    saved = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(workbook(a=rows))) as old, zipfile.ZipFile(saved, "w") as new:
        for name in old.namelist():
            new.writestr(
                name, re.sub(r'<c r="D2".*?</c>', f'<c r="D2"{saved_as}</c>', old.read(name).decode())
            )
    return saved.getvalue()


@pytest.mark.parametrize(
    ("saved_as", "width_um"),
    [("><f>300</f><v>300</v>", 300_000), (' t="str"><f>""</f><v></v>', 0), (' s="0">', 0)],
    ids=["a-number", "empty-text", "no-formula"],
)
def test_a_formula_gives_its_saved_value(saved_as, width_um):
    [defect], _ = parse_defect_list(with_formula(saved_as), "list", um(10), um(1.5))
    assert defect.place.width_um == width_um


def test_a_formula_with_no_saved_value_is_not_an_empty_cell():
    with pytest.raises(InputError, match="row 2: width_mm is a formula with no saved value"):
        places(with_formula("><f>300</f><v/>"))
    with pytest.raises(InputError, match="row 2: class is a formula"):
        places(workbook(a=[HEADER, ["=b!A1", "=b!B1", "=b!C1"]]))


def test_a_typeset_minus_is_a_minus():
    content = "class,along_m,length_mm,across_mm\nhole,1,2,\u22125".encode()
    [defect], _ = parse_defect_list(content, "list", um(10), um(1.5))
    assert defect.place.across_um == -5_000
