import time

import pytest

from hub import free_tries
from hub.auth import LOGIN_LASTS_S
from hub.free_tries import from_an_address
from hub.web.guard import COOKIE
from protocol.throttle import LONGEST_WAIT_S, Throttle
from tests.hub.browsing import plain_client
from tests.hub.playing import PASSWORD

ADA = {"name": "ada", "password": PASSWORD}


def test_a_wrong_login_gets_no_cookie_and_what_was_typed_reaches_no_log(stranger, caplog):
    for wrong in ({"name": "my-s3cret"}, {"name": "a\0"}, {"password": "my-s3cret"}, {"password": ""}):
        response = stranger.post("/login", data=ADA | wrong)
        assert (response.status_code, len(response.cookies)) == (401, 0)
    assert "Refused a login as ada from 127.0.0.1" in caplog.text
    assert "s3cret" not in caplog.text


def test_a_name_and_a_password_may_spell_their_accents_either_way(office, stranger):
    office.add_user("Zo\u00eb", "cr\u00eape de Chine")
    typed = {"name": " Zoe\u0308", "password": "cre\u0302pe de Chine"}
    assert stranger.post("/login", data=typed).status_code == 303


def test_logging_out_kills_the_cookie(client):
    old = {"Cookie": f"{COOKIE}={client.cookies[COOKIE]}"}
    assert client.get("/", headers=old).status_code == 200
    client.post("/logout")
    assert client.get("/", headers=old).status_code == 401


def test_a_login_expires_whichever_way_the_clock_moves(client, monkeypatch):
    cookie, now = {"Cookie": f"{COOKIE}={client.cookies[COOKIE]}"}, time.time()
    for step_s, status in ((3600, 200), (-3600, 200), (LOGIN_LASTS_S + 1, 401), (-now, 401)):
        monkeypatch.setattr("hub.auth.time.time", lambda step_s=step_s: now + step_s)
        assert client.get("/api/me", headers=cookie).status_code == status


@pytest.mark.parametrize("backend", ["sqlite"])
def test_logging_in_leads_only_to_the_consoles_own_pages(stranger):
    sent_to = stranger.get("/rolls?find=a+b", headers={"Accept": "text/html"}).headers["Location"]
    assert stranger.post(sent_to, data=ADA).headers["Location"] == "/rolls?find=a+b"
    for then in ("//other.example", "/\\other.example", "https://other.example"):
        assert stranger.post("/login", params={"then": then}, data=ADA).headers["Location"] == "/"


@pytest.mark.parametrize("backend", ["sqlite"])
def test_a_guesser_is_made_to_wait_but_the_users_own_browser_is_not(office, monkeypatch, request):
    monkeypatch.setattr("hub.web.app.Throttle", lambda: Throttle(now_s=lambda: 0))
    own = request.getfixturevalue("client")
    own.post("/logout")
    with plain_client(own.base_url) as guesser:
        guesser.cookies.set("rollsight_browser_1", "made.up")
        answers = [guesser.post("/login", data=ADA | {"password": f"guess {n}"}) for n in range(6)]
        assert [answer.status_code for answer in answers] == [401] * 5 + [429]
        assert "Try again in 1 s" in answers[-1].text
        assert guesser.post("/login", data=ADA).status_code == 429
    assert own.post("/login", data=ADA).status_code == 303


class Guessing:
    def __init__(self):
        self.now_s = 0.0
        self.throttle = Throttle(lambda: self.now_s)

    def guesses_in_a_day(self, counted_of):
        guesses = 0
        while self.now_s < 86_400:
            wait_s = self.throttle.attempt(counted_of(guesses))
            assert wait_s <= LONGEST_WAIT_S
            self.now_s += wait_s or 0.1
            guesses += not wait_s
        return guesses


@pytest.mark.parametrize(
    "counted_of",
    [
        pytest.param(lambda n: from_an_address("ada", "here"), id="one-name-from-one-address"),
        pytest.param(lambda n: from_an_address(f"user {n}", "here"), id="many-names"),
        pytest.param(lambda n: from_an_address("ada", f"address {n}"), id="many-addresses"),
    ],
)
def test_a_days_guessing_gets_few_tries_and_locks_nobody_out_for_good(counted_of):
    guessing = Guessing()
    assert guessing.guesses_in_a_day(counted_of) < 160
    guessing.now_s += LONGEST_WAIT_S
    assert guessing.throttle.attempt(from_an_address("ada", "here")) == 0


def test_guessing_from_one_address_leaves_other_users_alone():
    guessing = Guessing()
    guessing.guesses_in_a_day(lambda n: from_an_address("ada", "there"))
    assert guessing.throttle.attempt(from_an_address("bo", "here")) == 0


def test_right_passwords_are_never_throttled_and_the_counts_stay_bounded(monkeypatch):
    monkeypatch.setattr("protocol.throttle.MOST_COUNTS", 100)
    counts = Throttle(lambda: 0)
    for _ in range(2 * free_tries.FREE_TRIES_AT_A_NAME):
        assert counts.attempt(from_an_address("ada", "here")) == 0
        counts.succeeded(from_an_address("ada", "here"))
    for number in range(100):
        counts.attempt(from_an_address(str(number), str(number)))
    assert len(counts._counts) == 100
