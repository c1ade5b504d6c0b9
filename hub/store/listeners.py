"""Who hears of each change to a roll's figures: new results, a review, a sign-off or a reopening."""

from collections.abc import Callable

from sqlalchemy.orm import Session

from hub.review.view import RollView
from hub.store.tables.rolls import RollRow
from hub.trends.counting import count_roll


def _announce_roll(session: Session, roll: RollRow, view: RollView) -> None:
    # Imported late: an event describes a roll with the code that reviews one, and that code calls us.
    from hub.webhooks.events import announce_roll

    announce_roll(session, roll, view)


# Called in the transaction that makes the change, once the roll's row and its defects are up to date.
LISTENERS: tuple[Callable[[Session, RollRow, RollView], None], ...] = (count_roll, _announce_roll)
