"""An article's data sets: numbered, never changed, and split by roll or lot."""

import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice

from msgspec.structs import replace
from sqlalchemy import select, update
from sqlalchemy.orm import Session

from hub.articles.catalogue import find_article
from hub.jobs.labels import pictures_of
from hub.jobs.piece_labels import pictures_of_lot
from hub.jobs.words import Picture
from hub.lots.lot import Lot
from hub.office import Office
from hub.review.view import view_of
from hub.store.rolls import ROLLS_AND_LOTS
from hub.store.tables.jobs import DataSetRow, PictureRow, RollPartRow
from hub.store.tables.reviews import ReviewRow
from hub.store.tables.rolls import RollRow

# The newest are taken. These bound a job's time and memory, and what Redis has to hold.
MOST_ROLLS = 200
MOST_LABELLED_PICTURES = 4000
MOST_LABELLED_MEGAPIXELS = 250
MOST_CLEAN_MEGAPIXELS_OF_A_PART = 24
TRAINED_ROLLS_PER_HELD_OUT = 2


def gather(office: Office, article: str) -> list[Picture]:
    """All that the article's reviews and samples give now, newest first."""
    with office.database.reading() as session:
        photos = list(islice(_of_reviews(office, session, article), MOST_LABELLED_PICTURES))
        samples = select(PictureRow.picture).filter_by(article=article).order_by(PictureRow.id.desc())
        pictures: dict[str, Picture] = {}
        for picture in (*photos, *session.scalars(samples)):
            pictures.setdefault(picture.sha256, picture)
    return list(pictures.values())


def _of_reviews(office: Office, session: Session, article: str) -> Iterator[Picture]:
    reviewed = ROLLS_AND_LOTS.filter_by(article=article).where(RollRow.id.in_(select(ReviewRow.roll_id)))
    rolls = session.scalars(reviewed.order_by(RollRow.started_at.desc()).limit(MOST_ROLLS)).all()
    if _is_cloth(session, article):
        views = (view_of(session, roll, may_lag=True) for roll in rolls if not roll.is_lot)
        return chain.from_iterable(pictures_of(view, office.photos) for view in views)
    of_lots = (pictures_of_lot(office, session, Lot(roll)) for roll in rolls if roll.is_lot)
    return _up_to(chain.from_iterable(of_lots), MOST_LABELLED_MEGAPIXELS)


def _is_cloth(session: Session, article: str) -> bool:
    known = find_article(session, article)
    return known is None or known.current.recipe.material == "cloth"


def version_of(session: Session, article: str, pictures: Sequence[Picture]) -> DataSetRow:
    """Give the newest pictures first. If they are the latest version's, that is returned."""
    held_out = _held_out_rolls(session, article, pictures)
    split = [replace(picture, is_held_out=picture.roll in held_out) for picture in pictures]
    # A model for pieces is trained afresh, so it needs all that was imported. That has its own limit.
    chosen = _newest_of_cloth(split) if _is_cloth(session, article) else split
    versions = select(DataSetRow).filter_by(article=article).order_by(DataSetRow.version.desc())
    latest = session.scalar(versions.limit(1))
    if latest and set(latest.pictures) == set(chosen):
        return latest
    named = PictureRow.sha256.in_([each.sha256 for each in chosen if each.is_clean])
    session.execute(update(PictureRow).filter_by(article=article).where(named).values(is_kept=True))
    row = DataSetRow(
        article=article,
        version=latest.version + 1 if latest else 1,
        created_at=time.time(),
        pictures=tuple(chosen),
        counts=_counts(chosen),
    )
    session.add(row)
    session.flush()
    return row


def _newest_of_cloth(split: Sequence[Picture]) -> list[Picture]:
    chosen = list(_up_to((each for each in split if not each.is_clean), MOST_LABELLED_MEGAPIXELS))
    del chosen[MOST_LABELLED_PICTURES:]
    for is_held_out in (False, True):
        clean = (each for each in split if each.is_clean and each.is_held_out == is_held_out)
        chosen += _up_to(clean, MOST_CLEAN_MEGAPIXELS_OF_A_PART)
    return chosen


def _up_to(pictures: Iterable[Picture], megapixels: float) -> Iterator[Picture]:
    for picture in pictures:
        if megapixels <= 0:
            return
        megapixels -= picture.width_px * picture.height_px / 1e6
        yield picture


def _kinds(picture: Picture) -> Counter[str]:
    return +Counter(
        confirmed=len(picture.flaws), dismissed=len(picture.harmless), clean=int(picture.is_clean)
    )


def _held_out_rolls(session: Session, article: str, pictures: Sequence[Picture]) -> set[str]:
    """Gives each new roll its part, for good. Of each kind of picture, about a third are held out."""
    parts = {
        row.roll: row.is_held_out for row in session.scalars(select(RollPartRow).filter_by(article=article))
    }
    kinds_of: dict[str, set[str]] = defaultdict(set)
    for picture in reversed(pictures):
        kinds_of[picture.roll] |= _kinds(picture).keys()
    rolls = Counter((kind, parts[roll]) for roll in kinds_of.keys() & parts for kind in kinds_of[roll])
    for roll, kinds in kinds_of.items():
        if roll not in parts:
            # Most rolls have clean frames, so a reviewed one is placed by its reviews.
            deciding = kinds - {"clean"} or kinds
            parts[roll] = all(rolls[kind, False] for kind in kinds) and any(
                TRAINED_ROLLS_PER_HELD_OUT * rolls[kind, True] < rolls[kind, False] for kind in deciding
            )
            rolls.update((kind, parts[roll]) for kind in kinds)
            session.add(RollPartRow(article=article, roll=roll, is_held_out=parts[roll]))
    return {roll for roll, is_held_out in parts.items() if is_held_out}


def _counts(pictures: Sequence[Picture]) -> dict[str, tuple[int, int]]:
    parts: tuple[Counter[str], Counter[str]] = (Counter(), Counter())
    for picture in pictures:
        parts[picture.is_held_out].update(_kinds(picture))
    for _, is_held_out in {(picture.roll, picture.is_held_out) for picture in pictures}:
        parts[is_held_out]["rolls"] += 1
    return {kind: (parts[0][kind], parts[1][kind]) for kind in ("confirmed", "dismissed", "clean", "rolls")}
