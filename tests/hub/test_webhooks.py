import base64
import hashlib
import hmac
import json
import logging
import ssl
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Event, Thread

import pytest
from playwright.sync_api import expect
from sqlalchemy import update

from hub.chores import chores_of
from hub.roles import Role
from hub.store.tables.webhooks import DeliveryRow
from hub.web.tls import tls_files
from hub.webhooks import sending
from tests.hub.graded_rolls import add_roll, open_page, reopen, sign_off
from tests.hub.playing import report
from tests.protocol.roll.made import ended, segment, sighting, started
from tests.waiting import eventually

on_sqlite = pytest.mark.parametrize("backend", ["sqlite"])


class Answering(BaseHTTPRequestHandler):
    def do_POST(self):
        erp = self.server
        erp.received.append((self.headers, self.rfile.read(int(self.headers["Content-Length"]))))
        if erp.status == "silent":
            erp.closing.wait()
        elif erp.status != "hangs up":
            self.send_response(erp.status)
            self.send_header("Location", "/elsewhere")
            self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture
def erp():
    with ThreadingHTTPServer(("127.0.0.1", 0), Answering) as server:
        server.status, server.received, server.closing = 204, [], Event()
        server.url = f"http://127.0.0.1:{server.server_port}/rolls?key=the-erps-own-key"
        Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.closing.set()
        server.shutdown()


@pytest.fixture
def webhook(client, erp):
    return client.post("/api/webhooks", json={"name": "ERP", "url": erp.url}).json()


def send(office):
    next(chore for chore in chores_of(office) if "webhooks" in chore.job).run_round()


def events(office, erp, count):
    eventually(lambda: send(office) or len(erp.received) >= count)
    return [json.loads(body) for _, body in erp.received]


def deliveries(client):
    return client.get("/api/deliveries").json()["items"]


def let_time_pass(office):
    with office.database.writing() as session:
        session.execute(update(DeliveryRow).values(due_at=DeliveryRow.due_at - 7_200))


def test_a_roll_is_announced_at_its_end_on_late_results_at_sign_off_and_on_reopening(office, erp, webhook):
    report(office, started(), segment(0, 5, sighting(1)))
    send(office)
    assert erp.received == []
    report(office, ended(10))
    report(office, segment(5, 10))
    sign_off(office, 1)
    reopen(office, 1)
    assert [
        (
            e["sequence"],
            e["type"],
            e["data"]["status"],
            e["data"]["grade"]["verdict"],
            len(e["data"]["uninspected"]),
        )
        for e in events(office, erp, 4)
    ] == [
        (1, "roll.graded", "provisional", "incomplete", 1),
        (2, "roll.graded", "provisional", "pass", 0),
        (3, "roll.signed", "signed", "pass", 0),
        (4, "roll.reopened", "provisional", "pass", 0),
    ]
    key = base64.b64decode(webhook["secret"].removeprefix("whsec_"))
    for headers, body in erp.received:
        signed = f"{headers['webhook-id']}.{headers['webhook-timestamp']}.{body.decode()}".encode()
        expected = base64.b64encode(hmac.new(key, signed, hashlib.sha256).digest()).decode()
        assert headers["webhook-signature"] == f"v1,{expected}"
        assert int(headers["webhook-timestamp"]) == pytest.approx(time.time(), abs=300)


def test_a_refused_delivery_waits_and_holds_back_only_its_own_rolls_next(office, client, erp, webhook):
    erp.status = 503
    sign_off(office, add_roll(office))
    send(office)
    erp.status = 200
    add_roll(office, number="R-2")
    assert [event["data"]["number"] for event in events(office, erp, 2)] == ["R-1", "R-2"]
    let_time_pass(office)
    assert [event["type"] for event in events(office, erp, 4)[2:]] == ["roll.graded", "roll.signed"]
    assert erp.received[0][0]["webhook-id"] == erp.received[2][0]["webhook-id"]
    assert {delivery["state"] for delivery in deliveries(client)} == {"delivered"}


@on_sqlite
def test_waits_double_until_it_is_given_up_and_it_can_be_sent_again(
    office, client, erp, webhook, monkeypatch
):
    monkeypatch.setattr(sending, "MOST_ATTEMPTS", 4)
    erp.status = 500
    add_roll(office)
    for wait_s in (10, 20, 40):
        before = time.time()
        send(office)
        with office.database.reading() as session:
            assert before <= session.get(DeliveryRow, 1).due_at - wait_s <= time.time()
        let_time_pass(office)
    send(office)
    assert deliveries(client)[0]["state"] == "failed"
    erp.status = 200
    client.post("/api/deliveries/1/resend")
    send(office)
    assert deliveries(client)[0]["state"] == "delivered"


@on_sqlite
@pytest.mark.parametrize(
    ("status", "outcome"),
    [
        (307, "a redirect, which is not followed"),
        ("silent", "no answer in"),
        ("hangs up", "the connection broke"),
    ],
)
def test_a_failure_is_named_and_leaks_no_secret(
    office, client, erp, webhook, status, outcome, caplog, monkeypatch
):
    caplog.set_level(logging.DEBUG)
    if status == "silent":
        monkeypatch.setattr(sending, "LONGEST_ANSWER_S", 0.1)
    erp.status = status
    client.post(f"/api/webhooks/{webhook['id']}/test")
    send(office)
    [delivery] = deliveries(client)
    assert (delivery["state"], outcome in delivery["outcome"], len(erp.received) <= 1) == (
        "failed",
        True,
        True,
    )
    for text in (caplog.text, client.get("/admin/changes").text):
        assert "ERP" in text
        assert webhook["secret"] not in text
        assert "the-erps-own-key" not in text


@on_sqlite
def test_https_needs_a_trusted_certificate(office, client, settings, erp, monkeypatch):
    certificate, key = tls_files(settings, is_loopback=False)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    erp.get_request = lambda: (context.wrap_socket(erp.socket.accept()[0], server_side=True), None)
    client.post("/api/webhooks", json={"name": "ERP", "url": erp.url.replace("http", "https")})

    def outcome_of_a_test():
        client.post("/api/webhooks/1/test")
        send(office)
        return deliveries(client)[0]["outcome"]

    assert outcome_of_a_test() == "its certificate is not trusted"
    monkeypatch.setattr(sending, "_trust", lambda: ssl.create_default_context(cafile=certificate))
    assert outcome_of_a_test() == "answered 204"


@on_sqlite
def test_only_an_admin_sets_them_and_only_to_a_web_address(client, client_as, erp):
    assert client_as(Role.QUALITY_MANAGER).get("/api/webhooks").status_code == 403
    for url in (
        "",
        "http://",
        erp.url.replace("http", "ftp"),
        erp.url.replace("//", "//ada:word@"),
        erp.url + "\0",
    ):
        assert client.post("/api/webhooks", json={"name": "ERP", "url": url}).status_code == 400


def test_adding_testing_changing_and_removing_one_in_a_browser(office, console, erp, page):
    open_page(page, console, "/settings/webhooks")
    page.get_by_role("button", name="Add a webhook").click()
    page.get_by_label("Name").fill("ERP")
    page.get_by_label("Address").fill(erp.url)
    page.get_by_role("button", name="Add", exact=True).click()
    page.get_by_role("button", name="Send a test").click()
    expect(page.locator("#deliveries")).to_contain_text("Waiting")
    # The browser's driver has an event loop in this thread, and the sender starts its own.
    sender = Thread(target=send, args=(office,))
    sender.start()
    expect(page.locator("#deliveries")).to_contain_text("answered 204", timeout=20_000)
    sender.join()

    secret = page.locator(".secret code").text_content()
    page.get_by_role("button", name="Change").click()
    page.get_by_label("Make a new signing secret").check()
    page.get_by_role("button", name="Save").click()
    expect(page.locator(".secret code")).not_to_have_text(secret)
    page.on("dialog", lambda question: question.accept())
    page.get_by_role("button", name="Remove").click()
    expect(page.get_by_text("No webhooks yet.")).to_be_visible()
