"""Users, their roles and their passwords."""

import time

from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from hub.changes import Who, record_change
from hub.names import checked_name, tidied
from hub.roles import Role
from hub.store.tables.accounts import LoginRow, TokenRow, UserRow
from protocol.errors import InputError


def has_users(session: Session) -> bool:
    return session.scalar(select(UserRow.id).limit(1)) is not None


def find_user(session: Session, name: str) -> UserRow | None:
    return session.scalar(select(UserRow).filter_by(name=tidied(name)))


def user_named(session: Session, name: str) -> UserRow:
    if user := find_user(session, name):
        return user
    raise InputError(f"There is no user {name!r}.")


def add_user(session: Session, who: Who, name: str, password_hash: str, role: Role | None) -> UserRow:
    """Unless a role is given, the first user is an admin and the others are viewers."""
    name = checked_name(name, "a user")
    if "(" in name:
        raise InputError(f"{name!r} cannot name a user: leave out the brackets.")
    for taken in session.scalars(select(UserRow.name)).all():
        if taken.casefold() == name.casefold():
            raise InputError(f"There is already a user {taken!r}.")
    role = role or (Role.VIEWER if has_users(session) else Role.ADMIN)
    session.add(user := UserRow(name=name, password_hash=password_hash, role=role.value))
    record_change(session, who, "added", f"user {name}", role.words)
    return user


def set_password(session: Session, who: Who, user: UserRow, password_hash: str) -> None:
    """Logs the user out everywhere."""
    user.password_hash = password_hash
    session.execute(delete(LoginRow).filter_by(user_id=user.id))
    record_change(session, who, "set the password of", f"user {user.name}")


def set_role(session: Session, who: Who, user: UserRow, role: Role) -> None:
    if (before := Role(user.role)) is not role:
        _keep_an_admin(session, user)
        user.role = role.value
        record_change(session, who, "set the role of", f"user {user.name}", f"{before.words} to {role.words}")


def set_enabled(session: Session, who: Who, user: UserRow, enabled: bool) -> None:
    """Disabling ends the user's logins and API tokens for good."""
    if enabled == (user.disabled_at is None):
        return
    if not enabled:
        _keep_an_admin(session, user)
        session.execute(delete(LoginRow).filter_by(user_id=user.id))
        session.execute(delete(TokenRow).filter_by(user_id=user.id))
    user.disabled_at = None if enabled else time.time()
    record_change(session, who, "enabled" if enabled else "disabled", f"user {user.name}")


def _keep_an_admin(session: Session, leaving: UserRow) -> None:
    admins = select(UserRow.id).filter_by(role=Role.ADMIN.value, disabled_at=None)
    if session.scalars(admins.limit(2)).all() == [leaving.id]:
        raise InputError(f"{leaving.name!r} is the only admin. Make another first.")
