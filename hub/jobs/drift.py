"""Notices when a camera's pictures move away from how an engine's first rolls looked, and says what to do."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import median
from typing import Literal, NamedTuple

import numpy as np
from sqlalchemy import func, select
from sqlalchemy.orm import Session, aliased

from hub.changes import Who, record_change
from hub.store.database import Database
from hub.store.rolls import STARTED_ROLLS, segments_of
from hub.store.tables.jobs import RollSignsRow
from hub.store.tables.lines import LineRow
from hub.store.tables.rolls import RollRow
from protocol.records import Segment

NEWEST_SEGMENTS, FEWEST_SEGMENTS = 300, 5
USUAL_OF_ROLLS = 3
# Frames are refused as blurred at 0.55, and this warns well before.
LEAST_FOCUS_SHARE = 0.85
BRIGHTNESS_SHARES = (0.75, 1.33)
# A rise of 1.5 makes false alarms 4.5 times as common. A fall may mean that faint flaws are missed.
SCORE_CHANGES = (-3.0, 1.5)
MOST_FORWARDING_TIMES, FORWARDING_LEEWAY_PERCENT = 3.0, 0.1

Cure = Literal["clean the lens", "check the lamps", "retrain"]


class Reading(NamedTuple):
    score: float
    forwarded_percent: float
    brightness: float
    focus: float


@dataclass(frozen=True)
class Drift:
    """One camera, on its line's latest roll."""

    signs_id: int
    line: str
    camera: str
    article: str
    now: Reading
    # None until the engine has run an earlier roll there.
    usual: Reading | None
    cure: Cure | None
    cause: str


def measure_signs(database: Database) -> None:
    """Of each line's last two rolls, where those have new results."""
    measured: list[RollSignsRow] = []
    with database.reading() as session:
        for line_id in session.scalars(select(LineRow.id)).all():
            along = STARTED_ROLLS.filter_by(line_id=line_id)
            for roll in session.scalars(
                along.order_by(RollRow.start_epoch.desc(), RollRow.start_um.desc()).limit(2)
            ).all()[::-1]:
                if (
                    session.scalar(select(func.max(RollSignsRow.revision)).filter_by(roll_id=roll.id))
                    != roll.revision
                ):
                    measured += _signs_of(roll, segments_of(session, roll, NEWEST_SEGMENTS))
    if measured:
        with database.writing() as session:
            for signs in measured:
                same = select(RollSignsRow).filter_by(roll_id=signs.roll_id, camera=signs.camera)
                if known := session.scalar(same):
                    signs.id = known.id
                session.merge(signs)


def _signs_of(roll: RollRow, segments: Sequence[Segment]) -> Iterator[RollSignsRow]:
    assert roll.started is not None
    by_camera = defaultdict(list)
    for each in segments:
        is_its_own = (each.epoch, each.from_um) >= (roll.started.epoch, roll.started.at_um)
        if is_its_own and each.signs and each.shade and each.to_um > each.from_um:
            signs = each.signs
            row = (each.to_um - each.from_um, signs.score, signs.forwarded_percent, each.shade, signs.focus)
            if all(map(math.isfinite, row)):
                by_camera[each.camera].append(row)
    for camera, rows in by_camera.items():
        if len(rows) >= FEWEST_SEGMENTS:
            lengths_um, *columns = np.transpose(rows)
            # Medians, so that real flaws do not count; but forwarding is too rare to have one.
            score, _, brightness, focus = (
                float(np.quantile(column, 0.5, weights=lengths_um, method="inverted_cdf"))
                for column in columns
            )
            yield RollSignsRow(
                roll_id=roll.id,
                line_id=roll.line_id,
                camera=camera,
                engine_id=roll.started.recipe.engine_id,
                revision=roll.revision,
                score=score,
                forwarded_percent=float(np.average(columns[1], weights=lengths_um)),
                brightness=brightness,
                focus=focus,
            )


def drifts(session: Session, line_ids: Sequence[int] | None = None) -> list[Drift]:
    """For every camera that reported on its line's latest measured roll: of these lines, or of all."""
    of_line = aliased(RollSignsRow)
    newest = select(select(func.max(of_line.id)).where(of_line.line_id == LineRow.id).scalar_subquery())
    newest = newest.select_from(LineRow)
    if line_ids is not None:
        newest = newest.where(LineRow.id.in_(line_ids))
    rolls = select(RollSignsRow.roll_id).where(RollSignsRow.id.in_(newest))
    latest = select(RollSignsRow, RollRow).join(RollRow).where(RollSignsRow.roll_id.in_(rolls))
    found = []
    for signs, roll in session.execute(latest).all():
        now, usual = _reading(signs), _usual(session, signs, roll)
        cure, cause = diagnose(now, usual) if usual else (None, "")
        found.append(Drift(signs.id, roll.line.name, signs.camera, roll.article, now, usual, cure, cause))
    return sorted(found, key=lambda drift: (drift.cure is None, drift.line, drift.camera))


def _reading(signs: RollSignsRow) -> Reading:
    return Reading(signs.score, signs.forwarded_percent, signs.brightness, signs.focus)


def _usual(session: Session, signs: RollSignsRow, roll: RollRow) -> Reading | None:
    """From the first rolls of this camera, engine and colourway. A darker dye is no dirty lens."""
    alike = (
        select(RollSignsRow)
        .filter_by(line_id=signs.line_id, camera=signs.camera, engine_id=signs.engine_id)
        .join(RollRow)
        .where(RollRow.colourway == roll.colourway)
    )
    since_id = session.scalar(
        alike.with_only_columns(func.max(RollSignsRow.id)).where(RollSignsRow.starts_afresh)
    )
    earlier = alike.where(RollSignsRow.id >= (since_id or 0), RollSignsRow.id < signs.id)
    first = [
        _reading(each) for each in session.scalars(earlier.order_by(RollSignsRow.id).limit(USUAL_OF_ROLLS))
    ]
    return Reading(*map(median, zip(*first, strict=True))) if first else None


def diagnose(now: Reading, usual: Reading) -> tuple[Cure | None, str]:
    """The optics come first: they move scores too, and retraining would learn the dirt."""
    if now.focus < LEAST_FOCUS_SHARE * usual.focus:
        return "clean the lens", f"The picture is {1 - now.focus / usual.focus:.0%} less sharp than it was."
    if (share := now.brightness / usual.brightness) < BRIGHTNESS_SHARES[0]:
        return (
            "clean the lens",
            f"The picture is {1 - share:.0%} darker. If the lens is clean, check the lamps.",
        )
    if share > BRIGHTNESS_SHARES[1]:
        return "check the lamps", f"The picture is {share - 1:.0%} brighter than it was."
    if not SCORE_CHANGES[0] <= (change := now.score - usual.score) <= SCORE_CHANGES[1]:
        way = "higher" if change > 0 else "lower"
        return (
            "retrain",
            f"The picture is as sharp and bright as ever, but plain cloth scores {abs(change):.1f} {way}.",
        )
    if now.forwarded_percent > MOST_FORWARDING_TIMES * usual.forwarded_percent + FORWARDING_LEEWAY_PERCENT:
        shares = f"{now.forwarded_percent:.2f}% of it is in doubt, against {usual.forwarded_percent:.2f}%"
        return "retrain", f"The picture is as sharp and bright as ever, but {shares}."
    return None, ""


def accept_as_usual(session: Session, who: Who, signs: RollSignsRow) -> None:
    signs.starts_afresh = True
    line = session.get_one(LineRow, signs.line_id)
    record_change(session, who, "accepted as usual the picture of", f"line {line.name}", signs.camera)
