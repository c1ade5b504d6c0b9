import csv
import io
import shutil
import subprocess
from dataclasses import replace
from datetime import datetime
from urllib.parse import unquote

import cv2
import numpy as np
import pytest
import typst
from openpyxl import load_workbook
from playwright.sync_api import expect

from hub.documents import typesetting
from hub.documents.label import label_pdf
from hub.documents.particulars import Particulars
from hub.documents.report import report_pdf
from hub.reports.defect_list import parse_defect_list
from protocol.roll.grading import grade_roll
from protocol.roll.profile import Profile
from protocol.roll.units import IMPERIAL, METRIC
from tests.hub.graded_rolls import add_roll, open_page, sign_off
from tests.hub.playing import a_photo, report
from tests.protocol.roll.made import roll, segment, sighting, started, um

needs_poppler = pytest.mark.skipif(not shutil.which("pdftotext"), reason="poppler-utils is not installed")
on_sqlite = pytest.mark.parametrize("backend", ["sqlite"])


def poppler(pdf, *command):
    return subprocess.run(command, input=pdf, capture_output=True, check=True).stdout


def text_of(pdf):
    text = poppler(pdf, "pdftotext", "-raw", "-", "-").decode()
    return " ".join("".join(each for each in text if each.isprintable() or each.isspace()).split())


def particulars(summary=None, **details):
    now = datetime.now().astimezone()
    return Particulars(1, "R-1", now, summary or roll(9, segment(0, 9)), details, None, METRIC, now)


def cells_of(xlsx):
    return [cell for sheet in load_workbook(io.BytesIO(xlsx)) for row in sheet for cell in row]


@needs_poppler
@on_sqlite
def test_every_document_says_provisional_until_sign_off_and_gives_what_was_missed(office, client):
    roll_id = add_roll(office, dark_m=7)
    readers = {
        "report.pdf": text_of,
        "label.pdf": text_of,
        "roll.xlsx": lambda xlsx: " ".join(str(cell.value) for cell in cells_of(xlsx)),
        "defects.csv": bytes.decode,
        "roll.json": bytes.decode,
    }

    def documents():
        return [
            read(client.get(f"/api/rolls/{roll_id}/{name}").content).lower() for name, read in readers.items()
        ]

    for text in documents():
        assert all(words in text for words in ("provisional", "incomplete", "uninspected", "93"))
    sign_off(office, roll_id)
    for text in documents():
        assert "provisional" not in text
        assert all(words in text for words in ("signed", "ada", "incomplete", "93"))


@needs_poppler
def test_the_report_traces_every_point_in_either_unit_and_outlives_a_damaged_photo():
    flaws = sighting(9.144, length_mm=100, photo_sha256="good"), sighting(12, name="hole", photo_sha256="bad")
    photos = {"good": a_photo()[1], "bad": a_photo()[1][:200]}
    pdf = report_pdf(replace(particulars(roll(20, segment(0, 20, *flaws))), scale=IMPERIAL), photos.get)
    assert "1 10.00 yd 19.7 in oil spot 3.9 in 0.2 in 2" in text_of(pdf)
    assert "1 of 2 defects" in text_of(pdf)
    assert poppler(pdf, "pdfimages", "-list", "-").count(b"jpeg") == 1


@needs_poppler
@pytest.mark.parametrize(
    ("name", "font"),
    [
        ("斜纹布", "CJK"),
        ("Саржа", "NotoSans"),
        ("কাপড", "Bengali"),
        ("करघा", "Devanagari"),
        ("قماش", "Arabic"),
    ],
)
def test_names_print_in_their_own_script(name, font):
    if not any(font in family.replace(" ", "") for family in typesetting._fonts().families()):
        pytest.skip("the Noto fonts are not installed")
    pdf = label_pdf(particulars(Article=name), "R-1")
    assert name in text_of(pdf)
    assert font.encode() in poppler(pdf, "pdffonts", "-")


@needs_poppler
def test_a_character_with_no_font_is_printed_as_its_code(monkeypatch, request, caplog):
    monkeypatch.setattr(typesetting, "_fonts", lambda: typst.Fonts(include_system_fonts=False))
    typesetting._has_glyph.cache_clear()
    request.addfinalizer(typesetting._has_glyph.cache_clear)
    for pdf in (
        label_pdf(particulars(Article="布 \a"), "R-1"),
        report_pdf(particulars(Article="布 \a"), lambda _: None),
    ):
        assert "[U+5E03] [U+0007]" in text_of(pdf)
        assert "the hub has no font for" in text_of(pdf)
    assert "U+5E03" in caplog.text


@needs_poppler
def test_a_crowded_label_is_one_page_that_loses_nothing():
    summary = roll(40, *(segment(at, at + 1) for at in range(0, 40, 2)))
    pdf = label_pdf(
        replace(particulars(summary, Article="W" * 100, Lot="long words " * 9), number="8" * 100), "R-1"
    )
    assert b"Pages:           1\n" in poppler(pdf, "pdfinfo", "-")
    assert (text_of(pdf).count("W"), "16 more in the report" in text_of(pdf)) == (100, True)


@needs_poppler
@on_sqlite
def test_the_qr_code_reads_at_a_thermal_printers_resolution(office, client, console):
    roll_id = add_roll(office, number="布-17")
    for code, expected in (("link", f"{console.url}/rolls/{roll_id}"), ("number", "布-17")):
        pdf = client.get(f"/api/rolls/{roll_id}/label.pdf", params={"code": code}).content
        png = poppler(pdf, "pdftoppm", "-r", "203", "-png", "-")
        picture = cv2.imdecode(np.frombuffer(png, np.uint8), cv2.IMREAD_GRAYSCALE)
        assert cv2.QRCodeDetectorAruco().detectAndDecode(picture)[0] == expected


@needs_poppler
@on_sqlite
def test_a_users_text_stays_text(office, client):
    number, markup = '=1+1 <b>"../\u202e', "#page[x] $y$"
    roll_id = add_roll(office, sighting(1, name="=cmd()"), number=number, lot=markup)
    address = f"/rolls/{roll_id}"
    assert markup in text_of(client.get(f"{address}/report.pdf").content)
    for name in ("documents", "cut-plan", "repeats"):
        assert "=1+1 &lt;b&gt;" in client.get(f"{address}/{name}").text

    xlsx = client.get(f"{address}/roll.xlsx")
    assert {cell.data_type for cell in cells_of(xlsx.content) if cell.value in (number, "=cmd()")} == {"s"}
    assert unquote(xlsx.headers["Content-Disposition"].partition("''")[2]) == "roll =1+1 -b--..--.xlsx"
    rows = csv.reader(io.StringIO(client.get(f"{address}/defects.csv").text))
    assert not [cell for row in rows for cell in row if cell.startswith("=")]


@on_sqlite
@pytest.mark.parametrize("name", ["defects.csv", "roll.xlsx?units=imperial"])
def test_spreadsheets_grade_the_same_when_read_back(office, client, name):
    roll_id = add_roll(office, sighting(1.234, length_mm=75), sighting(8, length_mm=2500), dark_m=1)
    content = client.get(f"/api/rolls/{roll_id}/{name}").content
    grade = grade_roll(*parse_defect_list(content, name, um(100), um(1.5)), Profile())
    document = client.get(f"/api/rolls/{roll_id}/roll.json").json()
    assert (grade.points, grade.per_100(METRIC)) == (13, document["grade"]["per_100_m2"])
    assert [(each["class"], each["points"]) for each in document["defects"]] == [
        ("oil spot", 1),
        ("oil spot", 12),
    ]


@on_sqlite
def test_documents_bear_a_corrected_number_and_say_when_they_are_superseded(office, client):
    first, second = add_roll(office), add_roll(office, number="mistyped")
    client.post(f"/rolls/{second}/details", data={"number": "R-1", "article": "Twill"})
    sign_off(office, second)
    documents = [client.get(f"/api/rolls/{each}/roll.json").json() for each in (first, second)]
    assert [(each["number"], each["superseded"]) for each in documents] == [("R-1", True), ("R-1", False)]
    assert "Superseded" in client.get(f"/api/rolls/{first}/defects.csv").text


@on_sqlite
def test_the_cut_plan_reads_from_either_end(office, client):
    address = f"/api/rolls/{add_roll(office, sighting(30.5, length_mm=20_000), dark_m=5)}/cut-plan"
    for end, kept_m in (("start", [(0, 30), (51, 95)]), ("end", [(5, 49), (70, 100)])):
        plan = client.get(address, params={"measure_from": end}).json()
        assert [(part["from_m"], part["to_m"]) for part in plan["parts"] if part["keep"]] == kept_m
        assert (plan["first_grade_m"], plan["grade"]["verdict"], plan["provisional"]) == (74, "pass", True)
    for wrong in ({"most_joins": 11}, {"least_piece_m": "nan"}):
        assert client.get(address, params=wrong).status_code == 400


@on_sqlite
def test_a_roll_that_has_only_started_has_documents_but_no_plan(office, client):
    report(office, started())
    for name in ("documents", "repeats", "report.pdf", "label.pdf", "roll.xlsx", "roll.json", "report.html"):
        assert client.get(f"/rolls/1/{name}").status_code == 200
    assert "has not ended, so it has no cut plan" in client.get("/rolls/1/cut-plan").text


def test_saving_a_document_and_planning_cuts_in_a_browser(office, console, page):
    roll_id = add_roll(office, sighting(30.5, length_mm=20_000))
    open_page(page, console, f"/rolls/{roll_id}/documents")
    page.get_by_label("Units").last.select_option("Yards")
    with page.expect_download() as saving:
        page.get_by_role("button", name="CSV").click()
    assert saving.value.suggested_filename == "roll R-1.csv"
    assert "along_yd" in saving.value.path().read_text("utf-8")

    page.goto(f"{console.url}/rolls/{roll_id}/cut-plan")
    expect(page.locator(".headline")).to_contain_text("79.00 m")
    page.get_by_label("Most joins").fill("0")
    page.get_by_label("Measure from").select_option("end")
    expect(page.locator("tbody tr").first).to_have_text("1 Keep 0.00 m 49.00 m 49.00 m 0 0")
    page.evaluate("() => { window.print = () => document.title = 'printed' }")
    page.get_by_role("button", name="Print").click()
    expect(page).to_have_title("printed")
