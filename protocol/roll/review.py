"""What people decide about flaws, and what those decisions make of the machine's findings."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from msgspec import Struct

from protocol.geometry import WebBox
from protocol.records import Sighting
from protocol.roll.joining import Defect

# `rejected` is a region that the screener flagged and stage 2 turned down.
Origin = Literal["machine", "rejected", "hand"]
Status = Literal["unreviewed", "confirmed", "dismissed", "mended", "cut_out"]
Action = Literal["add", "confirm", "rename", "resize", "dismiss", "mend", "cut_out"]

_STATUS_AFTER: dict[Action, Status] = {"dismiss": "dismissed", "mend": "mended", "cut_out": "cut_out"}


@dataclass(frozen=True, kw_only=True)
class Flaw(Defect):
    """A defect, or what might be one, as people have left it."""

    # One for each sighting, in order along the roll. A flaw added by hand has one of its own.
    sighting_ids: tuple[str, ...]
    origin: Origin = "machine"
    status: Status = "unreviewed"
    # What the machine called it.
    first_class: str | None = None

    @property
    def id(self) -> str:
        """Stays the same while the flaw grows."""
        return self.sighting_ids[0]

    @property
    def stands(self) -> bool:
        """Whether it is on the cloth, as far as anyone knows."""
        return self.status == "confirmed" or (self.status == "unreviewed" and self.origin != "rejected")

    @property
    def photo_sha256(self) -> str | None:
        shown = best_sighting(self)
        return shown.photo_sha256 if shown else None


class Review(Struct, frozen=True, omit_defaults=True):
    """One decision, on one flaw or on many. It names sightings, since those never change."""

    action: Action
    sighting_ids: tuple[str, ...]
    flaw_class: str | None = None
    place: WebBox | None = None
    # Those of its flaws that the machine did not count, so that the review stands by itself.
    adopted: tuple[Flaw, ...] = ()


def best_sighting(defect: Defect) -> Sighting | None:
    """The one to show: the strongest that has a photo."""
    return max(defect.sightings, key=lambda each: (bool(each.photo_sha256), each.score), default=None)


def apply_reviews(found: Iterable[Flaw], reviews: Sequence[Review]) -> list[Flaw]:
    """The flaws in order along the roll. Give the reviews oldest first, without those that were undone."""
    flaws = {flaw.id: flaw for flaw in found}
    for review in reviews:
        flaws.update({flaw.id: flaw for flaw in review.adopted if flaw.id not in flaws})
    holder = {sighting_id: flaw.id for flaw in flaws.values() for sighting_id in flaw.sighting_ids}
    for review in reviews:
        named = set(review.sighting_ids)
        for flaw_id in {holder[sighting_id] for sighting_id in named if sighting_id in holder}:
            flaw = flaws[flaw_id]
            flaws[flaw_id] = _reviewed(flaw, review, in_full=named.issuperset(flaw.sighting_ids))
    return sorted(flaws.values(), key=lambda flaw: flaw.place.along_um)


def _reviewed(flaw: Flaw, review: Review, *, in_full: bool) -> Flaw:
    flaw_class = review.flaw_class or flaw.flaw_class
    if not in_full:
        # It has grown since. Dismissing its first inch must not hide the ten yards that followed.
        return replace(flaw, flaw_class=flaw_class)
    status = _STATUS_AFTER.get(review.action, "confirmed")
    if review.action in ("rename", "resize") and flaw.status in ("mended", "cut_out"):
        status = flaw.status
    return replace(flaw, flaw_class=flaw_class, place=review.place or flaw.place, status=status)
