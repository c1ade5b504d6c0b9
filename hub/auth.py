"""Accounts and logins. A login lives in the database, so ending it there ends it everywhere."""

import hashlib
import secrets
import threading
import time

from argon2 import PasswordHasher
from argon2.exceptions import VerifyMismatchError
from sqlalchemy import delete, select

from hub.names import checked_name
from hub.roles import Role, User
from hub.store.database import Database
from hub.store.tables.accounts import LoginRow, TokenRow, UserRow
from protocol.errors import InputError

SHORTEST_PASSWORD = 8
LOGIN_LASTS_S = 14 * 86_400

_hasher = PasswordHasher()
# A hash takes 64 MB and a core. One at a time leaves the rest of the hub alone, however many are guessed.
_hashing = threading.Lock()


def add_user(database: Database, name: str, password: str, role: Role, *, replace: bool = False) -> None:
    """With `replace`, an existing user gets the new password and is logged out everywhere."""
    name = checked_name(name, "a user")
    if len(password) < SHORTEST_PASSWORD:
        raise InputError(f"That password is too short: use at least {SHORTEST_PASSWORD} characters.")
    password_hash = _hasher.hash(password)
    with database.writing() as session:
        user = session.scalar(select(UserRow).filter_by(name=name))
        if user is None:
            session.add(UserRow(name=name, password_hash=password_hash, role=role.value))
        elif replace:
            user.password_hash = password_hash
            session.execute(delete(LoginRow).filter_by(user_id=user.id))
        else:
            raise InputError(f"There is already a user {name!r}. To set a new password, add --replace.")


def has_users(database: Database) -> bool:
    with database.reading() as session:
        return session.scalar(select(UserRow.id).limit(1)) is not None


def log_in(database: Database, name: str, password: str) -> str | None:
    """The token for a cookie, or None if the name or the password is wrong."""
    with database.reading() as session:
        user = session.scalar(select(UserRow).filter_by(name=name.strip()))
    with _hashing:
        if user is None:
            # As slow as a wrong password, so that the wait does not tell which names exist.
            _hasher.hash(password)
            return None
        try:
            _hasher.verify(user.password_hash, password)
        except VerifyMismatchError:
            return None
    token = secrets.token_urlsafe()
    with database.writing() as session:
        session.execute(delete(LoginRow).where(LoginRow.expires_at < time.time()))
        session.add(
            LoginRow(token_sha256=_digest(token), user_id=user.id, expires_at=time.time() + LOGIN_LASTS_S)
        )
    return token


def user_of(database: Database, token: str) -> User | None:
    live = (LoginRow.token_sha256 == _digest(token), LoginRow.expires_at > time.time())
    with database.reading() as session:
        row = session.scalar(select(UserRow).filter_by(disabled_at=None).join(LoginRow).where(*live))
        return User(row.id, row.name, Role(row.role)) if row else None


def user_of_api_token(database: Database, token: str) -> User | None:
    with database.reading() as session:
        row = session.scalar(select(TokenRow).filter_by(token_sha256=_digest(token)))
        if row is None or row.user.disabled_at is not None:
            return None
        role = min(Role(row.role), Role(row.user.role), key=lambda role: role.rank)
        return User(row.user.id, row.user.name, role, token_name=row.name)


def log_out(database: Database, token: str) -> None:
    with database.writing() as session:
        session.execute(delete(LoginRow).filter_by(token_sha256=_digest(token)))


def _digest(token: str) -> str:
    # Whoever reads a backup of the database gets no cookie from it.
    return hashlib.sha256(token.encode()).hexdigest()
