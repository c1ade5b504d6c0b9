import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from msgspec.structs import replace
from sqlalchemy import select, text

from hub.backup.restore import restore
from hub.backup.save import back_up
from hub.office import Office
from hub.settings import HubSettings
from hub.store import database, postgresql
from hub.store.rolls import newest_rolls
from hub.store.tables.base import Table
from hub.store.tables.rolls import RollRow
from protocol.errors import InputError
from tests.hub.playing import report, roll_summaries
from tests.protocol.roll.made import ended, segment, started, um


def test_the_migrations_make_the_tables_that_the_code_expects(office):
    with office.database.reading() as session:
        assert compare_metadata(MigrationContext.configure(session.connection()), Table.metadata) == []


LATER_REVISION = """
from alembic import op

revision, down_revision = "later", "{}"

def upgrade():
    op.execute("UPDATE lines SET name = name || ', migrated'")
"""


@pytest.mark.parametrize("backend", ["sqlite"])
def test_a_later_release_migrates_the_database_and_its_backups(office, tmp_path, monkeypatch, request):
    report(office, started())
    saved, _ = back_up(office.settings, tmp_path)
    later = shutil.copytree(Path(database.__file__).with_name("migrations"), tmp_path / "migrations")
    (later / "versions" / "later.py").write_text(LATER_REVISION.format(database.known_revisions()[0]))
    monkeypatch.setattr(database, "MIGRATIONS", str(later))
    monkeypatch.setattr("os.sync", lambda: None)
    database.known_revisions.cache_clear()
    request.addfinalizer(database.known_revisions.cache_clear)
    restore(elsewhere := HubSettings(tmp_path / "elsewhere"), saved)
    for settings in (office.settings, elsewhere):
        with Office.open(settings) as opened, opened.database.reading() as session:
            assert newest_rolls(session)[0].line.name == "Line 1, migrated"


def test_a_roll_keeps_positions_past_32_bits_and_a_number_with_a_stray_byte(office):
    report(office, started(9_000, "R\0"), segment(9_000, 9_010), ended(9_010, "R\0"))
    with office.database.reading() as session:
        roll = session.scalar(select(RollRow))
    assert (roll.number, roll.start_um, roll.verdict) == ("R\ufffd", um(9_000), "pass")


def test_a_commit_is_synced(office, backend):
    ask, answer = {"sqlite": ("PRAGMA synchronous", 2), "postgresql": ("SHOW synchronous_commit", "on")}[
        backend
    ]
    with office.database.writing() as session:
        assert session.scalar(text(ask)) == answer


def test_a_reader_keeps_one_view_and_holds_up_no_writer(office):
    with office.database.reading() as session:
        assert not newest_rolls(session)
        report(office, started())
        assert not newest_rolls(session)
    assert len(roll_summaries(office)) == 1


def test_writers_take_turns_so_that_none_undoes_another(office):
    def add_a_point(_):
        with office.database.writing() as session:
            session.scalar(select(RollRow)).points += 1

    report(office, started())
    with ThreadPoolExecutor(4) as threads:
        list(threads.map(add_a_point, range(20)))
    with office.database.reading() as session:
        assert session.scalar(select(RollRow.points)) == 20


def test_a_database_from_a_newer_release_is_refused(office, settings):
    with office.database.writing() as session:
        session.execute(text("UPDATE alembic_version SET version_num = '9999'"))
    with pytest.raises(InputError, match="newer rollsight"), Office.open(settings):
        pass


def test_a_file_that_is_no_database_is_named(tmp_path):
    (tmp_path / "hub.sqlite").write_text("not a database" * 100)
    with pytest.raises(InputError, match=r"hub\.sqlite: file is not a"), Office.open(HubSettings(tmp_path)):
        pass


@pytest.mark.parametrize("typed", ["a@b:/#%?c", "a%40b%3A%2F%23%25%3Fc"])
def test_a_password_with_symbols_may_be_typed_as_it_is_or_escaped(typed):
    url = postgresql.url_of(f"postgresql://hub:{typed}@db.example:5433/mill?sslmode=require")
    assert (url.password, url.host, url.port, url.database) == ("a@b:/#%?c", "db.example", 5433, "mill")
    assert url.query["sslmode"] == "require"


@pytest.mark.parametrize(
    "setting", ["mysql://hub:s3cret@db/mill", "postgresql://hub:s3cret/mill", "postgresql://hub:s3cret@db"]
)
def test_a_bad_database_url_is_refused_without_quoting_it(setting):
    with pytest.raises(InputError, match="must have the form") as refusal:
        postgresql.url_of(setting)
    assert "s3cret" not in str(refusal.value)


@pytest.mark.parametrize("backend", ["postgresql"])
def test_a_wrong_database_password_is_named_but_not_shown(settings):
    wrong = replace(settings, database_url=settings.database_url.replace("s3cret", "s3cret!"))
    with pytest.raises(InputError, match="password authentication failed") as refusal, Office.open(wrong):
        pass
    assert "s3cret" not in str(refusal.value)
