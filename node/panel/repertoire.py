"""The articles that this node has run, kept so that it can run them again while the hub is down."""

from pathlib import Path
from threading import Lock

from msgspec import Struct

from node.remembered import Remembered
from protocol.errors import InputError
from protocol.recipe import Dye, Recipe
from protocol.records import RollStarted

MOST_ARTICLES = 200


class Known(Struct, frozen=True):
    recipe: Recipe
    # By colourway, for those that are calibrated on this line.
    dyes: dict[str, Dye] = {}

    def colourway(self, name: str) -> tuple[str, Dye | None]:
        """Its proper spelling and its dye. One that is new calibrates itself."""
        return next(
            ((key, dye) for key, dye in self.dyes.items() if key.casefold() == name.casefold()), (name, None)
        )


class _Articles(Struct, frozen=True):
    # The one that ran last comes last.
    known: tuple[Known, ...] = ()


class Repertoire:
    """Any thread may use it."""

    def __init__(self, state: Path) -> None:
        self._kept = Remembered(state / "articles.json", _Articles())
        self._lock = Lock()

    @property
    def articles(self) -> tuple[Known, ...]:
        return self._kept.latest.known

    def find(self, article: str) -> Known | None:
        return next(
            (each for each in self.articles if each.recipe.article.casefold() == article.casefold()), None
        )

    def named(self, article: str) -> Known:
        if known := self.find(article):
            return known
        raise InputError(f"This line has never run {article!r}. Start its first roll from the hub.")

    def dye_of(self, roll: RollStarted | None) -> Dye | None:
        known = roll and self.find(roll.recipe.article)
        return known.dyes.get(roll.ticket.colourway) if roll and known else None

    def note(self, recipe: Recipe, colourway: str = "", dye: Dye | None = None) -> None:
        """A colourway that runs with no dye has had its calibration reset."""
        with self._lock:
            was = self.find(recipe.article)
            dyes = {name: each for name, each in (was.dyes if was else {}).items() if name != colourway}
            known = Known(recipe, dyes | {colourway: dye} if colourway and dye else dyes)
            if known != was:
                others = (each for each in self.articles if each is not was)
                self._kept.set(_Articles((*others, known)[-MOST_ARTICLES:]))
