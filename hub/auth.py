"""Logins and API tokens. Both live in the database, so ending one there ends it everywhere."""

import hashlib
import secrets
import time

from sqlalchemy import delete, func, select
from sqlalchemy.orm import Session

from hub.changes import Who, record_change
from hub.names import checked_name
from hub.roles import Role, User
from hub.store.database import Database
from hub.store.tables.accounts import LoginRow, TokenRow, UserRow
from protocol.errors import InputError

LOGIN_LASTS_S = 14 * 86_400
MOST_TOKENS_PER_USER = 50

# A login ages whichever way the clock moves, so setting it back cannot make one last for years.
_BEGAN_AT = LoginRow.expires_at - LOGIN_LASTS_S


def begin_login(session: Session, user: UserRow) -> str:
    """The token for a cookie."""
    token = secrets.token_urlsafe()
    session.execute(delete(LoginRow).where(func.abs(_BEGAN_AT - time.time()) >= LOGIN_LASTS_S))
    session.add(
        LoginRow(token_sha256=_digest(token), user_id=user.id, expires_at=time.time() + LOGIN_LASTS_S)
    )
    return token


def end_login(session: Session, token: str) -> None:
    session.execute(delete(LoginRow).filter_by(token_sha256=_digest(token)))


def user_of_login(database: Database, token: str) -> User | None:
    live = (LoginRow.token_sha256 == _digest(token), func.abs(_BEGAN_AT - time.time()) < LOGIN_LASTS_S)
    with database.reading() as session:
        row = session.scalar(select(UserRow).filter_by(disabled_at=None).join(LoginRow).where(*live))
        return User(row.id, row.name, Role(row.role)) if row else None


def make_api_token(session: Session, who: Who, user: UserRow, name: str, role: Role) -> str:
    """This is the only time that the token is known: the database keeps its hash."""
    name = checked_name(name, "a token")
    if user.disabled_at is not None:
        raise InputError(f"{user.name!r} is disabled, and so can have no token.")
    if role.rank > Role(user.role).rank:
        raise InputError(f"A token cannot have a higher role than its user's, {Role(user.role).words}.")
    names = session.scalars(select(TokenRow.name).filter_by(user_id=user.id)).all()
    if name in names:
        raise InputError(f"{user.name!r} already has a token {name!r}.")
    if len(names) >= MOST_TOKENS_PER_USER:
        raise InputError(
            f"{user.name!r} has {MOST_TOKENS_PER_USER} tokens, which is the limit. Revoke one first."
        )
    # The prefix lets a scanner for secrets know one.
    token = f"rollsight_{secrets.token_urlsafe()}"
    session.add(
        TokenRow(token_sha256=_digest(token), user=user, name=name, role=role.value, created_at=time.time())
    )
    record_change(session, who, "made", f"token {name} of {user.name}", role.words)
    return token


def revoke_api_token(session: Session, who: Who, token: TokenRow) -> None:
    record_change(session, who, "revoked", f"token {token.name} of {token.user.name}")
    session.delete(token)


def user_of_api_token(database: Database, token: str) -> User | None:
    with database.reading() as session:
        row = session.scalar(select(TokenRow).filter_by(token_sha256=_digest(token)))
        if row is None or row.user.disabled_at is not None:
            return None
        role = min(Role(row.role), Role(row.user.role), key=lambda role: role.rank)
        return User(row.user.id, row.user.name, role, token_name=row.name)


def _digest(token: str) -> str:
    # Whoever reads a backup of the database gets no token from it.
    return hashlib.sha256(token.encode()).hexdigest()
