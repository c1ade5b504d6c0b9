"""The scanner, on a real pseudo-terminal and a pipe of key events, and the node's page over real sockets."""

import os
import pty
import ssl
from contextlib import contextmanager
from threading import Event
from types import SimpleNamespace

import httpx
import msgspec
import pytest

from node.conductor import Running
from node.marks import RollOrder
from node.panel.clerk import Clerk
from node.panel.page import Page
from node.panel.repertoire import Repertoire
from node.panel.scanner import EV_KEY, EVIOCGRAB, KEY_EVENT, Scanner
from node.screening import Setup
from node.signals.latch import Latch
from node.signals.settings import PageSettings, ScannerSettings
from node.threads import in_background
from protocol.errors import InputError
from protocol.recipe import Dye, Recipe
from protocol.records import Ticket
from tests.hub.browsing import plain_client
from tests.waiting import eventually

PIN = "408213"
POPLIN, DENIM = Recipe("Poplin", 2, "p"), Recipe("Denim", 5, "d")
NAVY, INDIGO = Dye(80, 0.1), Dye(60, 0.1)


@pytest.fixture
def commands():
    return []


@pytest.fixture
def clerk(tmp_path, commands):
    Repertoire(tmp_path).note(DENIM, "Indigo", INDIGO)
    running = Running(
        RollOrder("id", "R-1", Ticket("Navy", "O-7", loom="12")), Setup(POPLIN, "a stage", NAVY)
    )
    desk = SimpleNamespace(take=commands.append, receipts=())
    return Clerk(desk, SimpleNamespace(running=running), Repertoire(tmp_path))


@contextmanager
def scanning(clerk, **settings):
    with in_background(scanner := Scanner(ScannerSettings(**settings), clerk), Event()):
        eventually(lambda: scanner.is_listening)
        yield scanner


@contextmanager
def serial_scanner(clerk, **settings):
    ours, theirs = pty.openpty()
    with (
        os.fdopen(ours, "wb", 0) as wire,
        os.fdopen(theirs),
        scanning(clerk, serial=os.ttyname(theirs), **settings) as scanner,
    ):
        yield wire, scanner


def test_each_code_starts_one_roll_however_it_is_ended(clerk, commands):
    with serial_scanner(clerk) as (wire, scanner):
        wire.write("R-2\r\nR-2\r\n\x02R-3\x03 Röll 4 \tR-5".encode())
        eventually(lambda: len(commands) == 4)
        wire.close()
        assert "cannot be read" in eventually(lambda: scanner.alarm)
    assert [each.starts.number for each in commands] == ["R-2", "R-3", "Röll 4", "R-5"]
    first = commands[0]
    assert (first.ends, first.starts.recipe, first.starts.dye) == ("id", POPLIN, NAVY)
    assert first.starts.ticket == Ticket("Navy", "O-7")


@pytest.mark.parametrize(
    ("code", "cause"),
    [
        (b"R-1;Poplin;Navy", "already running"),
        (b"R-2;Satin;Red", "never run 'Satin'"),
        (b"4006381333931", "not a roll's barcode"),
        (b"\xfe\xf0", "baud rate"),
        (b"R" * 3_000 + b";Denim;Indigo", "100 printable|not a roll's"),
        (b"R\x1b2;Denim;Indigo", "printable"),
    ],
)
def test_a_bad_code_is_an_alarm_and_the_next_is_taken(clerk, commands, code, cause):
    with serial_scanner(clerk, pattern="(?P<number>.+);(?P<article>.+);(?P<colourway>.+)") as (wire, _):
        wire.write(code + b"\r")
        alarm = eventually(lambda: clerk.alarm)
        assert any(words in alarm for words in cause.split("|"))
        wire.write(b"R-9;DENIM;indigo\r")
        eventually(lambda: not clerk.alarm)
    [starts] = (each.starts for each in commands)
    assert (starts.recipe, starts.ticket, starts.dye) == (DENIM, Ticket("Indigo"), INDIGO)


def test_a_scanner_that_types(tmp_path, clerk, commands, monkeypatch):
    requests = []
    monkeypatch.setattr("fcntl.ioctl", lambda _, *request: requests.append(request))
    os.mkfifo(device := tmp_path / "event0")
    shift, r, minus, seven, enter = 42, 19, 12, 8, 28
    keys = [(shift, 1), (r, 1), (r, 2), (r, 0), (shift, 0), (minus, 1), (seven, 1), (r, 1), (enter, 1)]
    with device.open("r+b", 0) as events, scanning(clerk, keyboard=device):
        events.write(
            b"".join(KEY_EVENT.pack(0, 0, 4, 4, 1) + KEY_EVENT.pack(0, 0, EV_KEY, *key) for key in keys)
        )
        assert eventually(lambda: commands)[0].starts.number == "R-7r"
    assert requests == [(EVIOCGRAB, 1)]


@contextmanager
def serving(state, clerk, **settings):
    latch = Latch(state, is_real=True)
    latch.trip("<b>a hole</b>")
    with in_background(
        page := Page(PageSettings(PIN, port=0, **settings), state, clerk, latch, list), Event()
    ):
        yield page


def test_nothing_is_shown_or_done_without_the_pin(tmp_path, clerk, commands):
    with serving(tmp_path, clerk) as page, plain_client(page.url) as client:
        assert page.url.startswith("http://127.0.0.1:")
        form = {"number": "R-2", "running": "id", "stop": page.latch.held.id}

        def statuses(**headers):
            return {
                client.post(path, data=form, headers=headers).status_code
                for path in ("/start", "/end", "/clear")
            }

        assert "R-1" not in client.get("/").text
        assert statuses() == statuses(Cookie="rollsight_panel=") == statuses(Cookie="a,b=c; $x=1") == {403}
        assert client.post("/unlock", data={"pin": PIN}).status_code == 303
        assert "&lt;b&gt;a hole" in client.get("/").text
        assert statuses(Origin="http://elsewhere.example") == {403}
        assert (commands, bool(page.latch.held)) == ([], True)
        assert statuses() == {303}
        assert (len(commands), page.latch.held) == (2, None)
        client.post("/lock")
        assert statuses() == {403}
        assert client.get("/page.py").status_code == 404
        with pytest.raises(InputError, match="Cannot serve the node's page"):
            Page(PageSettings(PIN, port=page.server_address[1]), tmp_path, clerk, page.latch, list)


def test_guessing_is_throttled(tmp_path, clerk):
    with serving(tmp_path, clerk) as page, plain_client(page.url) as client:
        page.throttle = type(page.throttle)(lambda: 0)
        answers = [client.post("/unlock", data={"pin": pin}).status_code for pin in (*"1234é", PIN)]
        assert answers == [403] * 5 + [429]


def test_off_loopback_it_speaks_only_tls(tmp_path, clerk):
    with serving(tmp_path, clerk, host="0.0.0.0") as page:
        address = f"127.0.0.1:{page.server_address[1]}"
        with plain_client(f"http://{address}") as plain, pytest.raises(httpx.TransportError):
            plain.get("/")
        trust = ssl.create_default_context(cafile=tmp_path / "page.pem")
        answer = httpx.post(f"https://{address}/unlock", data={"pin": PIN}, verify=trust, trust_env=False)
        assert "Secure" in answer.headers["Set-Cookie"]


@pytest.mark.parametrize(
    ("kind", "toml", "cause"),
    [
        (PageSettings, "", "pin"),
        (PageSettings, "pin = '4082'", "6 to 32 digits"),
        (PageSettings, "pin = '123456'", "too easy"),
        (ScannerSettings, "", "exactly one"),
        (ScannerSettings, "serial = 'a'\npattern = '(?P<roll>.+)'", "needs a group"),
        (ScannerSettings, "serial = 'a'\npattern = '('", "not a regular expression"),
    ],
)
def test_bad_settings_are_refused(kind, toml, cause):
    with pytest.raises(msgspec.ValidationError, match=cause):
        msgspec.toml.decode(toml, type=kind, dec_hook=lambda path, text: path(text))
