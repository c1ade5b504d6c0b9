"""An article's colourways, and what each was calibrated to on each line."""

import time

from sqlalchemy import select, update
from sqlalchemy.orm import Session

from hub.articles.catalogue import find_article
from hub.changes import Who, record_change
from hub.names import checked_name, key_of
from hub.store.tables.articles import ArticleRow, ColourwayRow, DyeRow
from hub.store.tables.lines import LineRow
from hub.store.tables.rolls import RollRow
from protocol.messages import Calibrated
from protocol.recipe import Dye


def find_colourway(session: Session, article: ArticleRow, name: str) -> ColourwayRow | None:
    return session.scalar(select(ColourwayRow).filter_by(article_id=article.id, key=key_of(name)))


def colourway_named(session: Session, article: ArticleRow, name: str) -> ColourwayRow:
    """It is added if it is new."""
    name = checked_name(name, "a colourway")
    if (colourway := find_colourway(session, article, name)) is None:
        session.add(colourway := ColourwayRow(article_id=article.id, name=name, key=key_of(name)))
        session.flush()
    return colourway


def dye_of(session: Session, colourway: ColourwayRow, line: LineRow) -> Dye | None:
    row = session.get(DyeRow, (colourway.id, line.id))
    return row.dye if row else None


def colourway_of(session: Session, roll: RollRow) -> ColourwayRow | None:
    """The one that it was started as."""
    started = roll.started
    article = find_article(session, started.recipe.article) if started else None
    return find_colourway(session, article, started.ticket.colourway) if article and started else None


def note_calibration(session: Session, line_id: int, calibrated: Calibrated) -> bool:
    """The first stands, so that a standard cannot drift. False while its roll has not come."""
    roll = session.scalar(select(RollRow).filter_by(line_id=line_id, uuid=calibrated.roll_id))
    if roll is None or roll.started is None:
        return False
    if colourway := colourway_of(session, roll):
        row = session.get(DyeRow, (colourway.id, line_id)) or DyeRow(
            colourway_id=colourway.id, line_id=line_id
        )
        if row.dye is None and row.roll_id != roll.id:
            row.dye, row.roll_id, row.at = calibrated.dye, roll.id, time.time()
            session.add(row)
    return True


def forget_calibration(session: Session, who: Who, article: ArticleRow, colourway: ColourwayRow) -> None:
    session.execute(update(DyeRow).filter_by(colourway_id=colourway.id).values(dye=None))
    record_change(session, who, "reset the calibration of", f"article {article.name}", colourway.name)
