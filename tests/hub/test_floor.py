"""Commands, alarms, pictures and samples, between the console and a played node."""

import time
import uuid
from pathlib import Path

import pytest
from babel.messages.extract import extract_from_file
from babel.messages.pofile import read_po
from sqlalchemy import select, update

import hub
from hub.floor import samples, translation
from hub.floor.alarms import AlarmWatch
from hub.store.tables.accounts import ChangeRow
from hub.store.tables.lines import CommandRow, LineRow
from protocol.commands import Receipt
from protocol.messages import Calibrated, Picture, Status
from protocol.recipe import Dye
from protocol.records import RollEnded, RollStarted, Ticket
from protocol.signing import check_engine_signature
from protocol.transfers import Fetch, FramePiece
from tests.hub.playing import a_photo, batch
from tests.waiting import eventually

ON_ONE_DATABASE = pytest.mark.parametrize("backend", ["sqlite"])
RUNNING = Status(False, 20, clock_s=1000)
START = {"action": "start", "number": " R-1 ", "article": "POPLIN", "colourway": "Navy", "lot": "<b>7"}


@pytest.fixture
def node(office, connect):
    node = connect()
    office.set_recipe("Line 1", "Poplin", "e" * 64)
    return node


def give(client, **command):
    return client.post("/api/lines/1/commands", json=command)


def state_of(client, given):
    return client.get(f"/api/commands/{given.json()['id']}").json()["state"]


def obey(node, sequence):
    [command] = node.ask(RUNNING).commands
    marks = [RollEnded(command.ends, 1, sequence)] if command.ends else []
    if starts := command.starts:
        marks += [
            RollStarted(command.id, starts.number, 1, sequence, ("top",), starts.recipe, False, starts.ticket)
        ]
    node.ask(batch(*marks, first=sequence))
    return command


def age_commands(office, seconds):
    with office.database.writing() as session:
        session.execute(update(CommandRow).values(at=time.time() - seconds))


def test_a_command_is_applied_only_once_its_mark_has_come(office, client, node):
    given = give(client, **START)
    [command] = node.ask(RUNNING).commands
    assert (command.starts.number, command.starts.ticket) == ("R-1", Ticket("Navy", lot="<b>7"))
    assert 1000 < command.expires_at_s <= 1030
    check_engine_signature(office.public_key, "e" * 64, command.starts.engine_signature)
    node.ask(Status(False, 20, receipts=(Receipt(command.id),)))
    assert state_of(client, given) == "waiting"
    assert "not answered the last" in give(client, **START).text
    obey(node, 0)
    assert (state_of(client, given), node.ask(RUNNING).commands) == ("applied", ())
    assert "&lt;b&gt;7" in client.get("/lines/1").text
    assert give(client, **START, id=command.id).json()["state"] == "applied"
    assert len(client.get("/api/lines/1/commands").json()["items"]) == 1


def test_a_split_keeps_the_details_and_gets_the_first_calibration(client, node):
    give(client, **START)
    first = obey(node, 0)
    assert first.starts.dye is None
    for level in (40, 90):
        node.ask(Status(False, 20, calibrated=Calibrated(first.id, Dye(level, 0.01))))
        eventually(lambda: client.get("/api/articles/1/colourways").json()["items"][0]["calibrations"])
    assert "moved on" in give(client, action="split", number="R-2").text
    give(client, action="split", number="R-2", running=1)
    second = obey(node, 10)
    assert (second.ends, second.starts.ticket, second.starts.dye.level) == (first.id, first.starts.ticket, 40)
    assert client.delete("/api/colourways/1/calibrations").status_code == 204
    give(client, action="split", number="R-3", running=2)
    assert obey(node, 20).starts.dye is None


@ON_ONE_DATABASE
def test_the_page_never_claims_to_know_more_than_the_node_has_said(office, client, node):
    silent = give(client, **START)
    age_commands(office, 100)
    assert state_of(client, silent) == "unknown"
    assert "may or may not" in client.get("/lines/1").text
    assert node.ask(RUNNING).commands == ()
    eventually(lambda: state_of(client, silent) == "expired")
    refused = give(client, **START)
    node.ask(Status(False, 20, receipts=(Receipt(refused.json()["id"], "No engine."),)))
    eventually(lambda: state_of(client, refused) == "refused")
    assert "No engine." in client.get("/lines/1").text


@ON_ONE_DATABASE
def test_mistakes_in_a_command_are_named(client, node):
    client.post("/api/articles", json={"articles": [{"name": "Oxford"}]})
    for change, cause in (
        ({"article": "Poplim"}, "Did you mean 'Poplin'"),
        ({"article": "Oxford"}, "has not been learned"),
        ({"number": " "}, "cannot name a roll"),
        ({"action": "end"}, "Nothing is running"),
    ):
        assert cause in give(client, **START | change).json()["error"]
    assert client.get(f"/api/commands/{uuid.uuid4()}").status_code == 404
    assert node.ask(RUNNING).commands == ()


def test_an_alarm_stays_until_it_has_cleared_and_been_acknowledged(office, client, node):
    watch = AlarmWatch(office.database, raised_after_s=0)

    def report(*alarms):
        def is_heard():
            node.ask(Status(False, 20, alarms=alarms))
            return client.get("/api/lines/1").json()["problems"] == [f"loom-pc: {each}" for each in alarms]

        eventually(is_heard)
        watch.run_round()

    report("it is at 81 C")
    report("it is at 85 C")
    report()
    [alarm] = client.get("/api/alarms").json()["items"]
    assert alarm["cleared_at"]
    assert all("Earlier, at" in client.get(path).text for path in ("/", "/lines/1"))
    assert client.post(f"/api/alarms/{alarm['id']}/acknowledge").json()["acknowledged_by"] == "ada"
    assert "Earlier, at" not in client.get("/").text
    with office.database.reading() as session:
        assert session.scalar(select(ChangeRow.who).filter_by(detail="loom-pc: it is at 81 C")) == "ada"
    report()
    report("it is at 90 C")
    assert len(client.get("/api/alarms?line_id=1").json()["items"]) == 2


@ON_ONE_DATABASE
def test_pictures_are_asked_for_only_while_somebody_watches(client, node):
    assert not node.ask(RUNNING).watched
    assert client.get("/api/lines/1/picture").status_code == 204
    assert node.ask(RUNNING).watched
    node.send(Picture(jpeg := a_photo()[1]))
    eventually(lambda: client.get("/api/lines/1/picture").content == jpeg)


@ON_ONE_DATABASE
def test_only_the_frames_that_were_asked_of_a_node_are_taken(office, connect, node):
    other = connect("other", "Line 2")
    with office.database.writing() as session:
        sample_id = samples.ask_for_frames(session, session.get(LineRow, 1), 1, clean_only=True).id

    def piece(offset, size_bytes=4):
        return FramePiece(sample_id, 0, 1, 0.5, offset, size_bytes, b"ab")

    assert (node.ask(RUNNING).sample.clean_only, other.ask(RUNNING).sample) == (True, None)
    assert "does not want" in other.ask(piece(0)).refusal
    assert "at most" in node.ask(piece(0, 1 << 30)).refusal
    assert "missing" in node.ask(piece(2)).refusal
    assert [node.ask(piece(offset)).refusal for offset in (0, 2)] == [None, None]
    assert (samples.folder_of(office, sample_id) / "1.png").read_bytes() == b"abab"
    assert node.ask(RUNNING).sample is None
    assert node.ask(Fetch("f" * 64, 0)).size_bytes == 0


@ON_ONE_DATABASE
def test_a_mill_adds_a_language_and_changes_a_word_of_ours(office, client, node):
    (folder := office.settings.folder / "languages").mkdir()
    (folder / "ar.po").write_bytes('\ufeffmsgid "Start roll"\r\nmsgstr "<i>ابدأ $"\r\n'.encode())
    (folder / "es.po").write_text('msgid "Start roll"\nmsgstr "Arrancar pieza"\n')
    (folder / "notes.po").write_text("no language")
    arabic = client.get("/lines/1", headers={"Accept-Language": "ar-EG,en;q=0.5"}).text
    assert all(each in arabic for each in ('dir="rtl"', "&lt;i&gt;ابدأ $", "Split roll"))
    client.get("/lines/1?language=es")
    assert all(each in client.get("/lines/1").text for each in ("Arrancar pieza", "Dividir rollo"))


@pytest.mark.parametrize("path", sorted(translation.SHIPPED.iterdir()), ids=lambda path: path.name)
def test_each_shipped_language_has_all_the_words_and_their_values(path):
    root, keywords = Path(hub.__file__).parent, {"_": None, "marked": None}
    sources = (("jinja2.ext:babel_extract", "web/templates/operator.html"), ("python", "floor/advice.py"))
    used = {found[1] for how, name in sources for found in extract_from_file(how, root / name, keywords)}
    catalog = {each.id: each.string for each in read_po(path.read_text().splitlines()) if each.id}
    assert len(used) > 50
    assert {words[0] if isinstance(words, tuple) else words for words in used} - {None} <= catalog.keys()
    if path.suffix == ".po":
        assert all(text and text.count("$") == words.count("$") for words, text in catalog.items())
