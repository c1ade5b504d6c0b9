"""The record of who changed what."""

import time

from sqlalchemy.orm import Session

from hub.roles import User
from hub.store.tables.accounts import ChangeRow

# No user's name may hold a bracket, so nobody can pass for this.
TERMINAL = "(terminal)"

Who = User | str


def record_change(session: Session, who: Who, action: str, subject: str, detail: str = "") -> None:
    """Give it the session that makes the change: then both are kept, or neither.

    The arguments read as a sentence: ada, "signed off", "roll R-17", "pass".
    """
    session.add(ChangeRow(at=time.time(), who=str(who), action=action, subject=subject, detail=detail))
