import re
from contextlib import closing

import pytest
from fastapi import APIRouter, Request, UploadFile

from hub.roles import Role
from hub.web.access import LARGEST_BODY_BYTES, Operator, body_up_to, needs, rule_of
from hub.web.app import all_routers, make_app, routes_of
from hub.web.server import Console
from protocol.errors import InputError
from tests.hub.browsing import plain_client
from tests.hub.playing import PASSWORD

ADA = {"name": "ada", "password": PASSWORD}
ON_ONE_DATABASE = pytest.mark.parametrize("backend", ["sqlite"])


def every_route():
    for route in routes_of(all_routers()):
        for method in route.methods:
            yield method, re.sub(r"{[^}]+}", "1", route.path), rule_of(route)


def test_every_route_but_the_login_page_names_a_role():
    assert {path for _, path, rule in every_route() if rule.least_role is None} == {"/login"}


def test_a_viewer_changes_nothing_but_their_own_account_and_sees_no_admin_page():
    for_viewers = [(method, path) for method, path, rule in every_route() if rule.least_role is Role.VIEWER]
    own = ("/logout", "/units", "/account/", "/api/tokens/")
    assert [path for method, path in for_viewers if method != "GET" and not path.startswith(own)] == []
    assert [path for _, path in for_viewers if path.startswith("/admin")] == []


@ON_ONE_DATABASE
def test_every_route_refuses_strangers_and_the_role_below_its_own(stranger, client_as):
    clients = [client_as(role) for role in Role]
    for method, path, rule in every_route():
        if not rule.is_public:
            assert stranger.request(method, path).status_code == 401, (method, path)
        if rule.least_role and rule.least_role.rank:
            assert clients[rule.least_role.rank - 1].request(method, path).status_code == 403, (method, path)
    assert stranger.get("/a-route-of-the-future").status_code == 401


@pytest.fixture
def made_up(office):
    """A console with a few routes more, and an admin who is logged in to it."""
    router = APIRouter()
    router.get("/forgotten")(lambda: "secret")

    @router.post("/api/small")
    async def small(_: Operator, request: Request):
        return len(await request.body())

    @router.post("/api/large", dependencies=[body_up_to(2 * LARGEST_BODY_BYTES)])
    def large(_: Operator, file: UploadFile):
        return file.size

    @router.get("/bad", dependencies=[needs(Role.VIEWER)])
    @router.get("/api/bad", dependencies=[needs(Role.VIEWER)])
    def bad():
        raise InputError("<b> is no width.")

    office.add_user("ada", PASSWORD)
    app = make_app(office, [router, *all_routers()])
    with closing(Console(office, app=app)) as console, plain_client(console.url) as client:
        client.post("/login", data=ADA)
        yield client


@ON_ONE_DATABASE
def test_a_route_that_names_no_role_is_denied_even_to_an_admin(made_up):
    assert made_up.get("/forgotten").status_code == 403
    assert made_up.head("/forgotten").status_code in (403, 404)


@ON_ONE_DATABASE
def test_bad_input_is_explained_as_a_page_or_as_json(made_up):
    as_page, as_json = made_up.get("/bad"), made_up.get("/api/bad")
    assert (as_page.status_code, "&lt;b&gt; is no width." in as_page.text) == (400, True)
    assert (as_json.status_code, as_json.json()) == (400, {"error": "<b> is no width."})


@ON_ONE_DATABASE
def test_a_body_is_bounded_whether_or_not_it_states_its_length(made_up):
    most = b"x" * LARGEST_BODY_BYTES
    assert made_up.post("/api/small", content=most).json() == len(most)
    assert made_up.post("/api/small", content=most + b"x").status_code == 413
    assert made_up.post("/api/small", content=iter([most, b"x"])).status_code == 413
    assert made_up.post("/api/large", files={"file": most + b"x"}).json() == len(most) + 1
    assert made_up.post("/api/large", files={"file": most * 2}).status_code == 413


@ON_ONE_DATABASE
def test_a_post_from_another_site_is_refused(client):
    for headers in ({"Origin": "http://other.example"}, {"Origin": "null"}, {"Sec-Fetch-Site": "same-site"}):
        assert client.post("/logout", headers=headers).status_code == 403
        assert client.post("/login", data=ADA, headers=headers).status_code == 403
    assert client.post("/logout", headers={"Origin": str(client.base_url)}).status_code == 303
