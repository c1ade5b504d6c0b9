"""A hub's folder, opened, and what its keeper does with it. All of it works while the hub runs."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from hub import accounts, machines, passwords, recipes
from hub.changes import TERMINAL
from hub.roles import Role
from hub.settings import HubSettings
from hub.store.database import Database
from hub.store.photos import Photos
from protocol.errors import InputError
from protocol.keys import KeyPair
from protocol.recipe import Recipe, Sensitivity, StopRules
from protocol.roll.profile import Profile
from protocol.signing import Signer


def make_folder(settings: HubSettings) -> Path:
    """What it holds is closed to the machine's other users, even if the folder was there before."""
    folder = settings.folder
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        for inner in ("photos", "engines", "pictures", "samples", "live"):
            (folder / inner).mkdir(mode=0o700, exist_ok=True)
        if settings.database_url is None and not settings.sqlite_file.exists():
            settings.sqlite_file.touch(mode=0o600)
    except OSError as error:
        raise InputError(f"Cannot make the hub's folder {folder}: {error.strerror}.") from error
    return folder


@dataclass(frozen=True)
class Office:
    settings: HubSettings
    database: Database
    photos: Photos
    signer: Signer

    @classmethod
    @contextmanager
    def open(cls, settings: HubSettings) -> Iterator["Office"]:
        """Makes the folder, the key and the database if they are new, and brings the schema up to date."""
        folder = make_folder(settings)
        # The file holds the seed of the signing key. The key for links is derived from that.
        signer = Signer(KeyPair.load_or_create(folder / "hub.key").secret)
        with closing(Database(settings.database)) as database:
            database.migrate()
            yield cls(settings, database, Photos(folder / "photos"), signer)

    @property
    def keys(self) -> KeyPair:
        return self.signer.link_keys

    @property
    def public_key(self) -> str:
        return self.keys.public

    def add_user(self, name: str, password: str, role: Role | None = None) -> Role:
        password_hash = passwords.hash_of_new(password)
        with self.database.writing() as session:
            return Role(accounts.add_user(session, TERMINAL, name, password_hash, role).role)

    def enrol(self, node: str, line: str, public_key: str) -> None:
        with self.database.writing() as session:
            machines.enrol_node(session, TERMINAL, node, line, public_key)

    def enrol_worker(self, worker: str, public_key: str) -> None:
        with self.database.writing() as session:
            machines.enrol_worker(session, TERMINAL, worker, public_key)

    def revoke(self, node_or_worker: str) -> None:
        with self.database.writing() as session:
            machines.revoke(session, TERMINAL, node_or_worker)

    def set_recipe(
        self,
        line: str,
        article: str,
        engine_id: str,
        sensitivity: Sensitivity | None = None,
        profile: Profile | None = None,
        stops: StopRules | None = None,
    ) -> Recipe:
        with self.database.writing() as session:
            return recipes.set_recipe(
                session,
                TERMINAL,
                line,
                article,
                engine_id,
                sensitivity or Sensitivity(),
                profile or Profile(),
                stops,
            )
