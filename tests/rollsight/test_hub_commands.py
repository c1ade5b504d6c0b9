import pytest
from sqlalchemy import select
from typer.testing import CliRunner

from engines.bundle import Engine
from hub import accounts, auth, passwords
from hub.office import Office
from hub.roles import Role
from hub.settings import HubSettings
from hub.store.tables.lines import WorkerRow
from protocol.errors import InputError
from protocol.keys import KeyPair
from protocol.signing import check_engine_signature
from rollsight.commands.hub import app


@pytest.fixture
def office(tmp_path):
    with Office.open(HubSettings(tmp_path / "hub")) as opened:
        yield opened


@pytest.fixture
def hub(tmp_path):
    (tmp_path / "hub.toml").write_text('folder = "hub"')

    def hub(*arguments, stdin=None):
        line = ["--config", tmp_path / "hub.toml", *arguments]
        result = CliRunner().invoke(app, list(map(str, line)), stdin, catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return result.stdout.strip()

    return hub


def test_a_user_who_is_locked_out_is_let_back_in_from_the_terminal(hub, office):
    assert hub("add-user", "bo", "--role", "operator", stdin="first horse\n") == "bo can log in, as operator."
    with office.database.writing() as session:
        accounts.set_enabled(session, "ada", accounts.user_named(session, "bo"), False)
    # As a file saved on Windows gives it.
    hub("reset-user", "bo", "--role", "admin", stdin="\ufeffsecond horse\r\n".encode())
    with office.database.reading() as session:
        assert passwords.matches("second horse", accounts.user_named(session, "bo").password_hash)
    token = hub("add-token", "bo", "deploy", "--role", "admin")
    assert auth.user_of_api_token(office.database, token).role is Role.ADMIN


def test_a_worker_is_enrolled_and_revoked(hub, office):
    def keys():
        with office.database.reading() as session:
            return session.scalars(select(WorkerRow.public_key)).all()

    key = KeyPair.generate().public
    hub("enrol-worker", "gpu", "--key", key)
    assert keys() == [key]
    hub("revoke", "gpu")
    assert keys() == []


def test_an_added_engine_is_signed_under_the_key_that_nodes_are_given(hub, tmp_path):
    Engine.empty().save(tmp_path / "twill.engine")
    printed = dict(line.split() for line in hub("add-engine", tmp_path / "twill.engine").splitlines())
    assert printed["id"] == Engine.empty().id
    check_engine_signature(hub("key"), printed["id"], printed["signature"])
    with pytest.raises(InputError, match=r"none\.engine: No such file"):
        hub("add-engine", tmp_path / "none.engine")
