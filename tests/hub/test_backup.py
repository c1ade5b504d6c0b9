import gzip
import os
import shutil
import stat
import tarfile
from contextlib import closing

import msgspec
import pytest
from sqlalchemy import select, text

from engines.bundle import Engine
from hub import accounts, auth, passwords
from hub.backup import archive
from hub.backup.restore import restore
from hub.backup.save import back_up
from hub.changes import TERMINAL
from hub.engine_store import add_engine, engine_path
from hub.office import Office
from hub.review.signing import sign_off
from hub.roles import Role
from hub.settings import HubSettings
from hub.store.database import Database, known_revisions, upgrade
from hub.store.tables.accounts import TokenRow
from hub.store.tables.base import Table
from hub.store.tables.files import EngineRow
from hub.store.tables.lines import NodeRow, WorkerRow
from hub.store.tables.rolls import RollRow
from protocol.errors import InputError
from protocol.keys import KeyPair
from tests.hub.deciding import review_the_newest_roll
from tests.hub.playing import PASSWORD, a_photo, report, roll_summaries
from tests.protocol.roll.made import ended, segment, sighting, started

ON_ONE_DATABASE = pytest.mark.parametrize("backend", ["sqlite"])


@pytest.fixture(autouse=True)
def _no_sync_of_the_whole_machine(monkeypatch):
    monkeypatch.setattr("hub.backup.restore.os.sync", lambda: None)


@pytest.fixture
def saved(office, tmp_path, monkeypatch):
    """The backup of a hub with some of everything, its tables in several pieces."""
    monkeypatch.setattr("hub.backup.rows.PIECE_BYTES", 200)
    Engine.empty().save(tmp_path / "twill.engine")
    with (tmp_path / "twill.engine").open("rb") as file:
        engine = add_engine(office, TERMINAL, file, "twill.engine")
    office.add_user("Zoë", PASSWORD)
    office.photos.store(*a_photo())
    report(office, started(9000, "布-1"), segment(9000, 9010, sighting(9001)), ended(9010, "布-1"))
    office.set_recipe("Line 1", "Twill", engine.engine_id)
    review_the_newest_roll(office)
    with office.database.writing() as session:
        sign_off(session, "Zoë", session.scalar(select(RollRow)))
    return back_up(office.settings, tmp_path / "hub.tar")[0]


def rows_of(office):
    with office.database.reading() as session:
        return {
            table.name: session.execute(select(table).order_by(*table.primary_key)).all()
            for table in Table.metadata.sorted_tables
        }


@pytest.mark.parametrize("onto", ["sqlite", "postgresql"])
def test_a_backup_restores_the_whole_hub_onto_either_database(office, saved, onto, tmp_path, request):
    postgres = request.getfixturevalue("postgres") if onto == "postgresql" else None
    elsewhere = HubSettings(tmp_path / "new", postgres and postgres.url(postgres.create()))
    restore(elsewhere, saved)
    with Office.open(elsewhere) as restored:
        rows = rows_of(restored)
        assert rows["changes"].pop().action == "restored"
        assert rows == rows_of(office)
        assert restored.public_key == office.public_key
        assert restored.photos.read(a_photo()[0]) == a_photo()[1]
        with restored.database.reading() as session:
            assert Engine.load(engine_path(restored, session.scalar(select(EngineRow)))) == Engine.empty()
        # New rows are numbered on from the restored ones.
        report(restored, started(9020, "next"))
        assert len(roll_summaries(restored)) == 2


def test_a_hub_with_data_is_replaced_only_when_asked_and_that_can_be_undone(office, saved):
    report(office, started(9020, "since"))
    with pytest.raises(InputError, match="--replace"):
        restore(office.settings, saved)
    restore(office.settings, saved, replace=True)
    assert len(roll_summaries(office)) == 1
    [aside] = office.settings.folder.glob("before-restore-*/backup.tar")
    restore(office.settings, aside, replace=True)
    assert len(roll_summaries(office)) == 2


@ON_ONE_DATABASE
def test_a_cookie_that_was_logged_out_does_not_come_back(office, client, tmp_path):
    cookies = dict(client.cookies)
    back_up(office.settings, tmp_path / "hub.tar")
    client.post("/logout")
    restore(office.settings, tmp_path / "hub.tar", replace=True)
    client.cookies.update(cookies)
    assert client.get("/api/me").status_code == 401


def test_whoever_was_shut_out_since_the_backup_stays_out(office, tmp_path):
    for name in ("kept", "left", "demoted", "careless"):
        office.add_user(name, PASSWORD, Role.ADMIN)
    for name in ("kept", "stolen", "rekeyed"):
        office.enrol(name, "Line 1", KeyPair.generate().public)
    office.enrol_worker("sold", KeyPair.generate().public)
    with office.database.writing() as session:
        tokens = [
            auth.make_api_token(session, TERMINAL, accounts.user_named(session, user), name, Role.ADMIN)
            for user, name in (("kept", "erp"), ("kept", "leaked"), ("left", "erp"), ("demoted", "erp"))
        ]
    saved = back_up(office.settings, tmp_path / "hub.tar")[0]
    office.revoke("stolen")
    office.revoke("sold")
    office.enrol("rekeyed", "Line 1", KeyPair.generate().public)
    new_hash = passwords.hash_of_new("a new password")
    with office.database.writing() as session:
        auth.revoke_api_token(session, TERMINAL, session.scalar(select(TokenRow).filter_by(name="leaked")))
        accounts.set_enabled(session, TERMINAL, accounts.user_named(session, "left"), False)
        accounts.set_role(session, TERMINAL, accounts.user_named(session, "demoted"), Role.VIEWER)
        accounts.set_password(session, TERMINAL, accounts.user_named(session, "careless"), new_hash)

    for _ in range(2):
        assert "revoked node stolen" in restore(office.settings, saved, replace=True).shut_out
        users = [auth.user_of_api_token(office.database, token) for token in tokens]
        assert [user and user.role for user in users] == [Role.ADMIN, None, None, Role.VIEWER]
        with office.database.reading() as session:
            assert accounts.user_named(session, "left").disabled_at
            assert accounts.user_named(session, "careless").password_hash == new_hash
            assert session.scalars(select(NodeRow.name).where(NodeRow.public_key != "")).all() == ["kept"]
            assert not session.scalar(select(WorkerRow))


@ON_ONE_DATABASE
def test_undoing_a_restore_brings_back_a_token_that_is_newer_than_the_backup(office, saved):
    with office.database.writing() as session:
        token = auth.make_api_token(
            session, TERMINAL, accounts.user_named(session, "Zoë"), "erp", Role.VIEWER
        )
    restore(office.settings, saved, replace=True)
    [aside] = office.settings.folder.glob("before-restore-*/backup.tar")
    assert restore(office.settings, aside, replace=True).shut_out == []
    assert auth.user_of_api_token(office.database, token)


@ON_ONE_DATABASE
def test_a_database_that_is_ruined_is_set_aside_and_restored(office, saved):
    office.database.close()
    (office.settings.folder / "hub.sqlite").write_text("ruined" * 1000)
    restore(office.settings, saved, replace=True)
    assert len(roll_summaries(office)) == 1
    assert len(list(office.settings.folder.glob("before-restore-*/hub.sqlite"))) == 1


def test_a_backup_of_an_older_schema_is_migrated(tmp_path):
    old = HubSettings(tmp_path / "old")
    KeyPair.load_or_create(old.folder / "hub.key")
    with closing(Database(old.database)) as database, database.writing() as session:
        upgrade(session.connection(), known_revisions()[-1])
        session.execute(text("INSERT INTO lines (name) VALUES ('Line 1')"))
    restore(HubSettings(tmp_path / "new"), back_up(old, tmp_path)[0])
    with Office.open(HubSettings(tmp_path / "new")) as restored:
        assert restored.set_recipe("Line 1", "Twill", "engine").version == 1


@ON_ONE_DATABASE
def test_keys_stay_private_whatever_the_umask(office, tmp_path):
    before = os.umask(0)
    try:
        path = back_up(office.settings, tmp_path / "hub.tar")[0]
        (tmp_path / "new").mkdir()
        restore(HubSettings(tmp_path / "new"), path)
    finally:
        os.umask(before)
    with tarfile.open(path) as tar:
        assert {member.mode for member in tar} == {0o600}
    assert {stat.S_IMODE(each.stat().st_mode) for each in (path, tmp_path / "new" / "hub.key")} == {0o600}
    for name in ("hub.sqlite", "photos", "engines", "pictures", "samples", "live"):
        assert (tmp_path / "new" / name).stat().st_mode & 0o077 == 0


def rewritten(path, name, content):
    """With a checksum that matches."""
    members = dict(archive.read_members(path)) | {name: content}
    with path.open("wb") as file:
        writer = archive.Writer(file)
        for member in members.items():
            writer.add(*member)
        writer.finish()


def with_member(path, name, **fields):
    member = tarfile.TarInfo(name)
    for field, value in fields.items():
        setattr(member, field, value)
    path.write_bytes(member.tobuf() + path.read_bytes())


@ON_ONE_DATABASE
def test_a_bad_backup_is_refused_and_changes_nothing(office, saved, tmp_path):
    whole, before = saved.read_bytes(), rows_of(office)
    newer = msgspec.json.encode(archive.About(archive.FORMAT, "9999", 0))
    for spoil, cause in (
        (lambda: saved.write_bytes(b""), "cut off"),
        (lambda: saved.write_bytes(whole[: whole.index(b"checksum")]), "cut off"),
        (lambda: saved.write_bytes(whole[: whole.index(b"Twill")]), "cut off"),
        (lambda: saved.write_bytes(gzip.compress(whole)), "not a rollsight backup"),
        (lambda: saved.write_bytes(whole.replace(b"Twill", b"Tweed")), "checksum"),
        (lambda: with_member(saved, "../outside"), "it holds '../outside'"),
        (lambda: with_member(saved, str(tmp_path / "outside")), "it holds"),
        (lambda: with_member(saved, "hub.key", type=tarfile.SYMTYPE, linkname="../outside"), "it holds"),
        (lambda: with_member(saved, "hub.key", size=10**9), "over its limit"),
        (lambda: rewritten(saved, archive.ABOUT, newer), "newer rollsight"),
        (saved.unlink, "No such file"),
    ):
        saved.write_bytes(whole)
        spoil()
        with pytest.raises(InputError, match=cause):
            restore(office.settings, saved, replace=True)
    assert rows_of(office) == before
    assert not [*tmp_path.rglob("outside"), *tmp_path.rglob("restoring")]


def test_a_restore_that_fails_half_way_is_undone(office, saved):
    report(office, started(9020, "since"))
    before = rows_of(office)
    rewritten(saved, "tables/records.00000000", b"\xc1")
    with pytest.raises(InputError, match="cannot be read"):
        restore(office.settings, saved, replace=True)
    assert rows_of(office) == before


@pytest.mark.parametrize("backend", ["postgresql"])
def test_a_restore_drops_no_table_of_another_program(office, saved):
    with office.database.writing() as session:
        session.execute(text("CREATE TABLE wages (pence INTEGER)"))
    with pytest.raises(InputError, match="'wages' that is not the hub's"):
        restore(office.settings, saved, replace=True)


@ON_ONE_DATABASE
def test_a_backup_replaces_no_file_unasked_and_fills_no_disk(office, saved, tmp_path, monkeypatch):
    whole = saved.read_bytes()
    with pytest.raises(InputError, match="exists"):
        back_up(office.settings, saved)
    with pytest.raises(InputError, match="no hub in"):
        back_up(HubSettings(tmp_path / "mistyped"), tmp_path)
    nearly_full = shutil.disk_usage(tmp_path)._replace(free=office.settings.keep_free_bytes + 100)
    monkeypatch.setattr("hub.store.files.shutil.disk_usage", lambda _: nearly_full)
    with pytest.raises(InputError, match="not enough room"):
        back_up(office.settings, saved, replace=True)
    assert (saved.read_bytes(), list(tmp_path.glob(".*"))) == (whole, [])
