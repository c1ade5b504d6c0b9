import re

import pytest

from engines.bundle import Engine
from hub.roles import Role
from protocol.keys import KeyPair
from protocol.messages import Status
from protocol.signing import check_engine_signature
from tests.hub.browsing import plain_client
from tests.hub.playing import PASSWORD
from tests.waiting import eventually


def bearer(client, role, name="ERP"):
    answer = client.post("/account/tokens", data={"name": name, "role": role})
    return {"Authorization": f"Bearer {re.search('rollsight_[^<]+', answer.text)[0]}"}


def changes(client, **query):
    items = client.get("/api/changes", params=query).json()["items"]
    return [f"{item['who']} {item['action']} {item['subject']}" for item in reversed(items)]


def test_there_is_no_default_user_and_only_the_first_is_an_admin_unasked(office):
    assert [office.add_user(name, PASSWORD) for name in ("ada", "bo")] == [Role.ADMIN, Role.VIEWER]


def test_a_change_to_a_user_holds_at_once_and_is_recorded(client, client_as):
    operator = client_as(Role.OPERATOR)
    token = bearer(operator, "operator")
    client.patch("/api/users/2", json={"role": "viewer"})
    assert [operator.get("/api/me", headers=sent).json()["role"] for sent in ({}, token)] == ["viewer"] * 2
    for enabled in (False, True):
        client.patch("/api/users/2", json={"enabled": enabled})
        assert [operator.get("/api/me", headers=sent).status_code for sent in ({}, token)] == [401] * 2
        login = plain_login(client, "operator", PASSWORD)
        assert login == (303 if enabled else 401)
    assert changes(client, find="USER OPERATOR") == [
        "(terminal) added user operator",
        "ada set the role of user operator",
        "ada disabled user operator",
        "ada enabled user operator",
    ]


def plain_login(client, name, password):
    with plain_client(client.base_url) as another:
        return another.post("/login", data={"name": name, "password": password}).status_code


def test_what_is_refused_is_explained_and_leaves_no_record(client):
    for method, path, sent, cause in (
        ("PATCH", "/api/users/1", {"role": "viewer"}, "only admin"),
        ("PATCH", "/api/users/1", {"enabled": False}, "only admin"),
        ("PATCH", "/api/users/1", {"rolle": "admin"}, "'rolle'"),
        ("POST", "/api/users", {"name": "ADA", "password": PASSWORD}, "already a user"),
        ("POST", "/api/users", {"name": "(terminal)", "password": PASSWORD}, "brackets"),
        ("POST", "/api/users", {"name": "bo", "password": "short"}, "at least 8"),
        ("POST", "/api/machines", {"name": "gpu", "key": "abc"}, "64 hexadecimal"),
        ("POST", "/api/machines/revoke", {"name": "nobody"}, "no node or worker"),
    ):
        answer = client.request(method, path, json=sent)
        assert (answer.status_code, cause in answer.json()["error"]) == (400, True), answer.text
    assert changes(client) == ["(terminal) added user ada"]


def test_a_token_does_no_more_than_its_role_and_ends_when_it_is_revoked(client, client_as):
    weak, strong = bearer(client, "viewer"), bearer(client, "admin", "deploy")
    assert [client.get("/api/users", headers=sent).status_code for sent in (weak, strong)] == [403, 200]
    assert (
        client.post("/account/tokens", data={"name": "more", "role": "admin"}, headers=strong).status_code
        == 403
    )
    assert client.delete("/api/tokens/2", headers=weak).status_code == 403

    viewer = client_as(Role.VIEWER)
    assert viewer.post("/account/tokens", data={"name": "up", "role": "admin"}).status_code == 400
    assert (viewer.get("/api/tokens").json()["items"], viewer.delete("/api/tokens/1").status_code) == (
        [],
        404,
    )

    assert client.delete("/api/tokens/1", headers=strong).status_code == 204
    assert client.get("/api/me", headers=weak).status_code == 401
    assert changes(client)[-1] == "ada (token deploy) revoked token ERP of ada"
    assert "rollsight_" not in client.get("/api/tokens").text + client.get("/api/changes").text


def test_changing_ones_password_needs_the_old_one_and_ends_the_other_logins(client):
    old = dict(client.cookies)
    form = {"current": PASSWORD, "new": "another horse", "again": "another horse"}
    for wrong in ({"current": "a guess"}, {"again": "another hoarse"}):
        assert client.post("/account/password", data=form | wrong).status_code == 400
    assert client.post("/account/password", data=form).status_code == 303
    assert client.get("/api/me").status_code == 200
    assert (
        client.get("/api/me", headers={"Cookie": f"rollsight_login={old['rollsight_login']}"}).status_code
        == 401
    )
    assert [plain_login(client, "ada", password) for password in (PASSWORD, "another horse")] == [401, 303]


def test_lists_page_through_every_row_once(office, client):
    for number in range(4):
        office.add_user(f"user {number}", PASSWORD)
        office.enrol_worker(f"worker {number}", KeyPair.generate().public)
    for path in ("/api/users", "/api/machines", "/api/changes"):
        pages = [client.get(path, params={"limit": 3}).json()]
        while pages[-1]["next"]:
            pages.append(client.get(path, params={"limit": 3, "after": pages[-1]["next"]}).json())
        assert len(pages) > 1
        assert [item for page in pages for item in page["items"]] == client.get(path).json()["items"]


def test_revoking_a_node_or_a_worker_in_the_console_shuts_it_out(client, connect):
    node, worker_key = connect(), KeyPair.generate().public
    client.post("/admin/machines", data={"name": "gpu", "key": f" {worker_key.upper()}\n"})
    assert node.ask(Status(False, 30)).worker_keys == (worker_key,)
    for clash, cause in (
        ({"name": "gpu 2"}, "the worker 'gpu'"),
        ({"name": "gpu", "line": "L"}, "the worker 'gpu'"),
    ):
        assert cause in client.post("/api/machines", json=clash | {"key": worker_key}).json()["error"]

    client.post("/admin/machines/revoke", data={"name": "gpu"})
    assert node.ask(Status(False, 30)).worker_keys == ()
    client.post("/admin/machines/revoke", data={"name": "loom-pc"})
    eventually(lambda: node.link.receive(0.05) is None and node.link.trouble)
    assert [(each["name"], each["key"]) for each in client.get("/api/machines").json()["items"]] == [
        ("loom-pc", None)
    ]


def test_an_uploaded_engine_is_kept_by_its_id_and_signed(office, client, tmp_path):
    engine = Engine.empty().changed("learn", {"screener.onnx": b"weights"})
    engine.save(tmp_path / "twill.engine")
    content = (tmp_path / "twill.engine").read_bytes()
    for _ in range(2):
        kept = client.post("/api/engines", files={"file": ("../../outside.engine", content)}).json()
    check_engine_signature(office.public_key, engine.id, kept["signature"])
    assert client.get("/api/engines").json()["items"] == [kept]
    assert client.get(f"/api/engines/{engine.id}").content == content
    assert {path.name for path in tmp_path.rglob("*.engine")} == {"twill.engine", f"{engine.id}.engine"}


@pytest.mark.parametrize("backend", ["sqlite"])
def test_an_upload_that_is_no_engine_or_too_large_leaves_nothing(office, client, monkeypatch):
    monkeypatch.setattr("hub.engine_store.LARGEST_ENGINE_BYTES", 1000)
    for content, cause in (
        (b"PK", "mine.engine is not a whole"),
        (b"x" * 1001, "mine.engine is over the limit"),
    ):
        assert cause in client.post("/api/engines", files={"file": ("mine.engine", content)}).json()["error"]
    assert list((office.settings.folder / "engines").iterdir()) == []


def test_an_admin_does_the_rounds_in_a_browser(console, page, tmp_path):
    def fill_in(opener, button, **fields):
        page.get_by_role("button", name=opener).click()
        for name, value in fields.items():
            page.locator(f"dialog[open] [name={name}]").fill(value)
        page.locator("dialog[open]").get_by_role("button", name=button).click()

    def shows(text):
        page.locator("main").get_by_text(text).filter(visible=True).first.wait_for()

    page.on("dialog", lambda question: question.accept())
    page.goto(f"{console.url}/admin/users")
    page.get_by_label("Name").fill("ada")
    page.get_by_label("Password").fill(PASSWORD)
    page.get_by_role("button", name="Log in").click()
    fill_in("Add a user", "Add", name="<i>bo</i>", password=PASSWORD)
    fill_in("Change <i>bo</i>", "Save")

    page.get_by_role("link", name="Machines").click()
    fill_in("Enrol a node", "Enrol", name="frame-1", line="Line 1", key="abc")
    shows("That is not a public key")
    page.locator("dialog[open] [name=key]").fill(KeyPair.generate().public)
    page.keyboard.press("Enter")
    page.get_by_role("button", name="Revoke").click()
    shows("Revoked")

    Engine.empty().save(tmp_path / "twill.engine")
    page.get_by_role("link", name="Engines").click()
    page.locator("[name=file]").set_input_files(tmp_path / "twill.engine")
    fill_in("Add an engine", "Add")
    page.get_by_role("link", name="twill.engine").wait_for()

    for link, text in (
        ("Tokens", "No API tokens"),
        ("Storage", "Over 50.0 GB"),
        ("Changes", "user <i>bo</i>"),
    ):
        page.get_by_role("link", name=link).click()
        shows(text)
