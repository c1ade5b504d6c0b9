"""Which sequence numbers of each stream the hub holds. This is what stores each record once."""

from collections import defaultdict
from collections.abc import Collection

from sqlalchemy import bindparam, delete, insert, select, update
from sqlalchemy.orm import Session

from hub.store.tables.lines import NodeRow
from hub.store.tables.records import RunRow
from protocol.limits import MOST_RUNS_TOLD
from protocol.roll.spans import Spans

_OF_STREAMS = select(RunRow.node_id, RunRow.stream, RunRow.first, RunRow.last).where(
    RunRow.stream.in_(bindparam("streams", expanding=True))
)
_ONE = (
    RunRow.node_id == bindparam("node"),
    RunRow.stream == bindparam("of"),
    RunRow.first == bindparam("at"),
)
_DELETE = delete(RunRow).where(*_ONE)
_EXTEND = update(RunRow).where(*_ONE).values(last=bindparam("to"))
_INSERT = insert(RunRow).values(
    node_id=bindparam("node"), stream=bindparam("of"), first=bindparam("at"), last=bindparam("to")
)


def holdings(session: Session, node: NodeRow, streams: Collection[str]) -> dict[str, list[tuple[int, int]]]:
    """Leaving a run out is safe: the node sends it again, and nothing is stored twice.

    A revoked node's runs count too. Its outbox, enrolled under a new name, would send all its rolls again.
    """
    runs: dict[str, list[tuple[int, int]]] = {stream: [] for stream in streams}
    senders = select(NodeRow.id).where((NodeRow.id == node.id) | NodeRow.public_key.is_(None))
    query = _OF_STREAMS.where(RunRow.node_id.in_(senders)).order_by(RunRow.first).limit(MOST_RUNS_TOLD)
    for _, stream, first, last in session.execute(query, {"streams": list(runs)}):
        runs[stream].append((first, last))
    return runs


class Runs:
    """The runs of some streams within one transaction: read in one statement, and saved in three at most."""

    def __init__(self, session: Session, streams: Collection[str]) -> None:
        self._connection = session.connection()
        self._saved: dict[tuple[int, str], dict[int, int]] = defaultdict(dict)
        self._held: dict[tuple[int, str], Spans] = defaultdict(Spans)
        for node_id, stream, first, last in self._connection.execute(_OF_STREAMS, {"streams": list(streams)}):
            self._saved[node_id, stream][first] = last
            self._held[node_id, stream].add(first, last + 1)

    def claim(self, node_id: int, stream: str, sequence: int) -> bool:
        """Whether it is new. It is held from now on."""
        held = self._held[node_id, stream]
        is_new = bool(held.gaps(sequence, sequence + 1))
        held.add(sequence, sequence + 1)
        return is_new

    def save(self) -> None:
        swallowed: list[dict[str, object]] = []
        extended: list[dict[str, object]] = []
        new: list[dict[str, object]] = []
        for (node_id, stream), held in self._held.items():
            before, after = self._saved[node_id, stream], {first: end - 1 for first, end in held}
            swallowed += [{"node": node_id, "of": stream, "at": first} for first in before.keys() - after]
            for first, last in after.items() - before.items():
                (extended if first in before else new).append(
                    {"node": node_id, "of": stream, "at": first, "to": last}
                )
        for statement, rows in ((_DELETE, swallowed), (_EXTEND, extended), (_INSERT, new)):
            if rows:
                self._connection.execute(statement, rows)
