import threading
from contextlib import ExitStack, closing

import pytest
from argon2 import PasswordHasher, profiles

from hub.ingest import Ingest
from hub.office import Office
from hub.roles import Role
from hub.settings import HubSettings
from hub.web.server import Console
from protocol.keys import KeyPair
from tests.hub.browsing import plain_client
from tests.hub.playing import PASSWORD, PlayedNode
from tests.hub.postgres import Postgres, find_binaries


def pytest_generate_tests(metafunc):
    """A test with a database runs on both, unless it drives a browser or chooses for itself."""
    marks = metafunc.definition.iter_markers("parametrize")
    if "backend" in metafunc.fixturenames and not any(mark.args[0] == "backend" for mark in marks):
        in_browser = "browser" in metafunc.fixturenames
        metafunc.parametrize("backend", ["sqlite"] if in_browser else ["sqlite", "postgresql"])


@pytest.fixture(scope="session")
def postgres():
    if not (binaries := find_binaries()):
        pytest.skip("PostgreSQL is not installed")
    with closing(Postgres(binaries)) as server:
        yield server


@pytest.fixture(scope="session")
def postgres_template(postgres, tmp_path_factory):
    """A migrated database. Copying it is much quicker than migrating another."""
    name = postgres.create()
    with Office.open(HubSettings(tmp_path_factory.mktemp("template"), postgres.url(name))):
        return name


@pytest.fixture
def database_url(backend, request):
    if backend == "sqlite":
        yield None
        return
    postgres = request.getfixturevalue("postgres")
    name = postgres.create(like=request.getfixturevalue("postgres_template"))
    yield postgres.url(name)
    postgres.drop(name)


@pytest.fixture
def settings(tmp_path, database_url):
    return HubSettings(tmp_path / "hub", database_url, nodes_address="tcp://127.0.0.1:*", console_port=0)


@pytest.fixture
def office(settings, monkeypatch):
    # Real hashes take a tenth of a second each. Hubs that run as processes still make them.
    monkeypatch.setattr("hub.passwords._hasher", PasswordHasher.from_parameters(profiles.CHEAPEST))
    with Office.open(settings) as opened:
        yield opened


@pytest.fixture
def connect(office):
    """Runs ingest on a real socket, and gives a way to enrol a node and connect it."""
    stop = threading.Event()

    def take_in():
        while not stop.is_set():
            ingest.step(0.02)

    def connect(name="loom-pc", line="Line 1"):
        keys = KeyPair.generate()
        if line:
            office.enrol(name, line, keys.public)
        return stack.enter_context(closing(PlayedNode(ingest.address, keys, office.public_key)))

    with ExitStack() as stack:
        ingest = stack.enter_context(closing(Ingest(office, "tcp://127.0.0.1:*", keys_kept_s=0)))
        thread = threading.Thread(target=take_in)
        thread.start()
        yield connect
        stop.set()
        thread.join()


@pytest.fixture
def console(office):
    office.add_user("ada", PASSWORD, Role.ADMIN)
    with closing(Console(office)) as running:
        yield running


@pytest.fixture
def stranger(console):
    with plain_client(console.url) as client:
        yield client


@pytest.fixture
def client(stranger):
    assert stranger.post("/login", data={"name": "ada", "password": PASSWORD}).status_code == 303
    return stranger


@pytest.fixture
def client_as(office, console):
    """Adds a user who is named after a role, and logs in."""

    def client_as(role):
        office.add_user(role.value, PASSWORD, role)
        client = stack.enter_context(plain_client(console.url))
        assert client.post("/login", data={"name": role.value, "password": PASSWORD}).status_code == 303
        return client

    with ExitStack() as stack:
        yield client_as
