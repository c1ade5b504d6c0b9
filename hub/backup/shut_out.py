"""Whoever was shut out after a backup was made stays out when it is restored.

The hub's record of changes says what happened since, so this holds also when the backup is the newer of the
two. It only ever takes access away.
"""

import time
from dataclasses import dataclass, field

from sqlalchemy import inspect, select
from sqlalchemy.orm import Session

from hub import accounts, auth, machines
from hub.changes import TERMINAL, record_change
from hub.roles import Role
from hub.store.tables.accounts import ChangeRow, TokenRow, UserRow
from hub.store.tables.lines import NodeRow, WorkerRow

_ACTIONS = ("revoked", "enrolled", "disabled", "set the role of", "set the password of")
_CHANGES = select(ChangeRow.at, ChangeRow.action, ChangeRow.subject).where(ChangeRow.action.in_(_ACTIONS))


@dataclass(frozen=True)
class Access:
    """Who may use a hub."""

    changes: set[tuple[float, str, str]] = field(default_factory=set)
    # By name: the password's hash, the role, and when they were disabled.
    users: dict[str, tuple[str, str, float | None]] = field(default_factory=dict)
    token_hashes: set[str] = field(default_factory=set)
    keys: set[str | None] = field(default_factory=set)


def access_in(session: Session) -> Access:
    """It names each column, since the database may be of another release."""
    if not inspect(session.connection()).has_table(TokenRow.__tablename__):
        return Access()
    users = session.execute(select(UserRow.name, UserRow.password_hash, UserRow.role, UserRow.disabled_at))
    return Access(
        _changes_in(session),
        {name: (password_hash, role, disabled_at) for name, password_hash, role, disabled_at in users},
        set(session.scalars(select(TokenRow.token_sha256))),
        {*session.scalars(select(NodeRow.public_key)), *session.scalars(select(WorkerRow.public_key))},
    )


def shut_out_again(restored: Session, before: Access) -> list[str]:
    """Returns what it did, as the record of changes has it."""
    since = {(action, subject) for _, action, subject in before.changes - _changes_in(restored)}
    last_id = restored.scalar(select(ChangeRow.id).order_by(ChangeRow.id.desc()).limit(1)) or 0
    for user in restored.scalars(select(UserRow)).all():
        if user.name in before.users:
            _restrict(restored, user, before, since)
    for token in restored.scalars(select(TokenRow)).all():
        owner = token.user.name
        ends = {("revoked", f"token {token.name} of {owner}"), ("disabled", f"user {owner}")}
        if ends & since and token.token_sha256 not in before.token_hashes:
            auth.revoke_api_token(restored, TERMINAL, token)
    for kind, table in machines.KINDS.items():
        for name, key in restored.execute(select(table.name, table.public_key)).all():
            ends = {("revoked", f"{kind} {name}"), ("enrolled", f"{kind} {name}")}
            if ends & since and key not in before.keys:
                machines.revoke(restored, TERMINAL, name)
    made = restored.scalars(select(ChangeRow).where(ChangeRow.id > last_id).order_by(ChangeRow.id))
    return [f"{change.action} {change.subject}" for change in made]


def _changes_in(session: Session) -> set[tuple[float, str, str]]:
    return {(at, action, subject) for at, action, subject in session.execute(_CHANGES)}


def _restrict(restored: Session, user: UserRow, before: Access, since: set[tuple[str, str]]) -> None:
    """Even the backup's only admin, whose successor it lacks. The terminal can make another."""
    password_hash, role, disabled_at = before.users[user.name]
    subject = f"user {user.name}"
    if ("set the password of", subject) in since:
        accounts.set_password(restored, TERMINAL, user, password_hash)
    if ("set the role of", subject) in since and Role(role).rank < Role(user.role).rank:
        user.role = role
        record_change(restored, TERMINAL, "set the role of", subject, Role(role).words)
    if ("disabled", subject) in since and disabled_at is not None and user.disabled_at is None:
        user.disabled_at = time.time()
        record_change(restored, TERMINAL, "disabled", subject)
