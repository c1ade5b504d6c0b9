"""A roll as people should see it: the machine's findings, after reviews, graded or as signed off."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from hashlib import blake2b

import msgspec
from msgspec import Struct
from sqlalchemy import func, select
from sqlalchemy.orm import Session

from hub.review.codes import with_the_mills_holes
from hub.store.reviews import reviews_in_force
from hub.store.rolls import segments_of
from hub.store.tables.grading import ProfileRow
from hub.store.tables.reviews import ReviewRow, SigningRow
from hub.store.tables.rolls import RollRow
from protocol.errors import InputError
from protocol.records import RollStarted
from protocol.roll.findings import Findings, Graded, find
from protocol.roll.grading import Grade, grade_roll
from protocol.roll.points import Award
from protocol.roll.profile import Profile
from protocol.roll.review import Flaw, apply_reviews
from protocol.roll.stakes import decisive_flaws
from protocol.roll.summary import RollSummary


class Details(Struct, frozen=True):
    """What the mill knows a roll by. Any may be empty."""

    number: str
    article: str
    colourway: str
    order: str
    lot: str
    loom: str
    # Such as greige, finished or after mending.
    stage: str


@dataclass(frozen=True)
class SignOff:
    who: str
    at: float
    note: str
    # Results have come since, which the signed grade leaves out.
    is_overtaken: bool


@dataclass(frozen=True)
class RollView:
    id: int
    line: str
    started_at: float
    started: RollStarted
    details: Details
    graded: Graded
    # None while the grade is provisional.
    sign_off: SignOff | None
    # Results have come that this does not show yet.
    lags: bool
    # Changes whenever the flaws, the rules or the sign-off do.
    version: str

    @property
    def flaws(self) -> tuple[Flaw, ...]:
        """All, in order along the roll, with those that do not stand: dismissed, mended or rejected."""
        return self.graded.findings.flaws

    @cached_property
    def defects(self) -> tuple[Flaw, ...]:
        """Those that stand. `grade.awards` has the points of each."""
        return tuple(flaw for flaw in self.flaws if flaw.stands)

    @property
    def unreviewed_count(self) -> int:
        return sum(flaw.status == "unreviewed" for flaw in self.defects)

    @property
    def grade(self) -> Grade:
        return self.graded.grade

    @property
    def machine_grade(self) -> Grade:
        """Before any review, by the recipe's profile."""
        return self.graded.findings.grade

    @cached_property
    def summary(self) -> RollSummary:
        found, profile = self.graded.findings, self.graded.profile
        return RollSummary(
            self.started, found.cloth, found.edges, found.shades, self.defects, profile, self.grade
        )

    @cached_property
    def awards(self) -> dict[str, Award]:
        """Of the flaws that stand, by id."""
        return {flaw.id: award for flaw, award in zip(self.defects, self.grade.awards, strict=True)}

    @cached_property
    def decisive(self) -> list[Flaw]:
        return [] if self.sign_off else decisive_flaws(self.flaws, self.summary)

    def under(self, profile: Profile, name: str | None = None) -> "RollView":
        """The same flaws by other rules, which nobody has signed."""
        if profile == self.graded.profile:
            return replace(self, graded=replace(self.graded, profile_name=name))
        return replace(self, graded=_graded(self.graded.findings, profile, name), sign_off=None)

    def flaws_named(self, ids: Sequence[str]) -> list[Flaw]:
        """An id still finds its flaw after that has joined another."""
        holder = {sighting_id: flaw for flaw in self.flaws for sighting_id in flaw.sighting_ids}
        if unknown := [flaw_id for flaw_id in ids if flaw_id not in holder]:
            raise InputError(f"Roll {self.details.number} has no flaw {unknown[0][:40]!r}.")
        return list({holder[flaw_id].id: holder[flaw_id] for flaw_id in ids}.values())


def view_of(session: Session, roll: RollRow, *, may_lag: bool = False) -> RollView:
    """With `may_lag` it is quick even on a long roll that is still running, but may be seconds behind."""
    assert roll.started is not None
    assert roll.started_at is not None
    kept = roll.kept
    lags, sign_off = False, None
    if roll.signed_at is not None:
        signings = select(SigningRow).filter_by(roll_id=roll.id).order_by(SigningRow.id.desc())
        signing = session.scalars(signings.limit(1)).one()
        assert signing.graded is not None
        is_overtaken = kept is not None and kept.digest != signing.findings_digest
        graded, sign_off = signing.graded, SignOff(signing.who, signing.at, signing.note, is_overtaken)
        version = digest_of(signing.id)
    else:
        if kept and (may_lag or kept.revision == roll.revision):
            findings, digest, lags = kept.findings, kept.digest, kept.revision != roll.revision
        else:
            findings = find(roll.started, roll.ended, segments_of(session, roll))
            digest = digest_of(findings)
        reviews = reviews_in_force(session, roll.id)
        flaws = apply_reviews(findings.flaws, list(reviews.values()))
        graded = _graded(replace(findings, flaws=tuple(flaws)), *_rules_of(session, roll))
        version = digest_of((digest, list(reviews), graded.profile))
    details = details_of(roll)
    return RollView(
        roll.id, roll.line.name, roll.started_at, roll.started, details, graded, sign_off, lags, version
    )


def stamp_of(session: Session, roll: RollRow) -> str:
    """Changes whenever the roll's view does, at a fraction of the cost."""
    kept = roll.kept
    results = (kept.digest, kept.revision == roll.revision) if kept else roll.revision
    reviewed = session.scalar(select(func.max(ReviewRow.id)).filter_by(roll_id=roll.id))
    return digest_of((results, reviewed, roll.signed_at, details_of(roll), _rules_of(session, roll)))


def details_of(roll: RollRow) -> Details:
    article = roll.article or (roll.started.recipe.article if roll.started else "")
    return Details(
        roll.number or "", article, roll.colourway, roll.order_number, roll.lot, roll.loom, roll.stage
    )


def digest_of(value: object) -> str:
    return blake2b(msgspec.msgpack.encode(value), digest_size=8).hexdigest()


def _rules_of(session: Session, roll: RollRow) -> tuple[Profile, str | None]:
    assert roll.started is not None
    if roll.profile_id is None:
        return with_the_mills_holes(session, roll.started.recipe.profile), None
    buyers = session.get_one(ProfileRow, roll.profile_id)
    return with_the_mills_holes(session, buyers.rules), buyers.name


def _graded(findings: Findings, profile: Profile, profile_name: str | None) -> Graded:
    standing = [flaw for flaw in findings.flaws if flaw.stands]
    return Graded(findings, profile, profile_name, grade_roll(standing, findings.cloth, profile))
