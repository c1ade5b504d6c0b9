"""Enrolling nodes and workers by their keys, and revoking them. No two share a name or a key."""

import re

from sqlalchemy import select
from sqlalchemy.orm import Session

from hub.changes import Who, record_change
from hub.names import checked_name, tidied
from hub.store.tables.lines import LineRow, NodeRow, WorkerRow
from protocol.errors import InputError
from protocol.keys import KEY_BYTES, KEY_PATTERN

KINDS: dict[str, type[NodeRow] | type[WorkerRow]] = {"node": NodeRow, "worker": WorkerRow}


def enrol_node(session: Session, who: Who, name: str, line_name: str, public_key: str) -> NodeRow:
    """Makes the line if it is new. Enrolling a node again replaces its key and its line."""
    line_name = checked_name(line_name, "a line")
    name, public_key = _checked(session, "node", name, public_key)
    line = session.scalar(select(LineRow).filter_by(name=line_name)) or LineRow(name=line_name)
    node = session.scalar(select(NodeRow).filter_by(name=name)) or NodeRow(name=name)
    if (node.public_key, node.line) != (public_key, line):
        node.public_key, node.line = public_key, line
        session.add(node)
        record_change(session, who, "enrolled", f"node {name}", f"for {line_name}, key {public_key}")
    return node


def enrol_worker(session: Session, who: Who, name: str, public_key: str) -> WorkerRow:
    name, public_key = _checked(session, "worker", name, public_key)
    worker = session.scalar(select(WorkerRow).filter_by(name=name)) or WorkerRow(name=name)
    if worker.public_key != public_key:
        worker.public_key = public_key
        session.add(worker)
        record_change(session, who, "enrolled", f"worker {name}", f"key {public_key}")
    return worker


def revoke(session: Session, who: Who, name: str) -> None:
    """What a node has sent stays."""
    name = tidied(name)
    if worker := session.scalar(select(WorkerRow).filter_by(name=name)):
        record_change(session, who, "revoked", f"worker {name}", f"key {worker.public_key}")
        session.delete(worker)
        return
    node = session.scalar(select(NodeRow).filter_by(name=name))
    if node is None:
        raise InputError(f"There is no node or worker {name!r}.")
    if node.public_key:
        record_change(session, who, "revoked", f"node {name}", f"key {node.public_key}")
        node.public_key = None


def _checked(session: Session, kind: str, name: str, public_key: str) -> tuple[str, str]:
    name, public_key = checked_name(name, f"a {kind}"), public_key.strip().lower()
    if not re.match(KEY_PATTERN, public_key):
        # Not quoted: what was pasted by mistake may be a secret.
        raise InputError(f"That is not a public key: one has {2 * KEY_BYTES} hexadecimal digits.")
    for other_kind, table in KINDS.items():
        holder = session.scalar(select(table.name).filter_by(public_key=public_key))
        if holder and (other_kind, holder) != (kind, name):
            raise InputError(
                f"That key is already enrolled as the {other_kind} {holder!r}. Each needs its own."
            )
        if other_kind != kind and session.scalar(select(table.id).filter_by(name=name)):
            raise InputError(f"{name!r} is the name of a {other_kind}. Choose another.")
    return name, public_key
