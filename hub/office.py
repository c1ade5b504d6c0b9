"""A hub's folder, opened, and what its keeper does with it. All of it works while the hub runs."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass

from hub import auth, lines, recipes
from hub.roles import Role
from hub.settings import HubSettings
from hub.store import rolls
from hub.store.database import Database
from hub.store.photos import Photos
from protocol.errors import InputError
from protocol.keys import KeyPair
from protocol.recipe import Recipe, Sensitivity
from protocol.roll.profile import Profile
from protocol.roll.summary import RollSummary
from protocol.signing import Signer


@dataclass(frozen=True)
class Office:
    database: Database
    photos: Photos
    signer: Signer

    @classmethod
    @contextmanager
    def open(cls, settings: HubSettings) -> Iterator["Office"]:
        """Makes the folder, the key and the database if they are new, and brings the schema up to date."""
        folder = settings.folder
        try:
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(f"Cannot make the hub's folder {folder}: {error.strerror}.") from error
        signer = Signer(KeyPair.load_or_create(folder / "hub.key").secret)
        with closing(Database(settings.database)) as database:
            database.migrate()
            yield cls(database, Photos(folder / "photos"), signer)

    @property
    def keys(self) -> KeyPair:
        return self.signer.link_keys

    @property
    def public_key(self) -> str:
        return self.keys.public

    def add_user(self, name: str, password: str, role: Role = Role.ADMIN, *, replace: bool = False) -> None:
        auth.add_user(self.database, name, password, role, replace=replace)

    def enrol(self, node: str, line: str, public_key: str) -> None:
        with self.database.writing() as session:
            lines.enrol(session, node, line, public_key)

    def set_recipe(
        self,
        line: str,
        article: str,
        engine_id: str,
        sensitivity: Sensitivity | None = None,
        profile: Profile | None = None,
    ) -> Recipe:
        with self.database.writing() as session:
            return recipes.set_recipe(
                session, line, article, engine_id, sensitivity or Sensitivity(), profile or Profile()
            )

    def roll_summaries(self, most: int = 100) -> list[RollSummary]:
        """The newest rolls in full, newest first."""
        with self.database.reading() as session:
            return [rolls.summary_of(session, roll) for roll in rolls.newest_rolls(session, most)]
