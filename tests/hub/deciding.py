"""Stands in for an inspector at the console."""

from hub.review.reviewing import review_flaws
from hub.review.view import view_of
from hub.store.rolls import STARTED_ROLLS
from hub.store.tables.rolls import RollRow


def review_the_newest_roll(office):
    with office.database.writing() as session:
        roll = session.scalar(STARTED_ROLLS.order_by(RollRow.id.desc()))
        review_flaws(session, "ada", roll, "confirm", [flaw.id for flaw in view_of(session, roll).flaws])
