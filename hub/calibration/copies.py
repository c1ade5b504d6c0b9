"""The hub's copy of each calibration. Whichever side made the latest, the other takes it."""

import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from msgspec.structs import replace
from sqlalchemy import select
from sqlalchemy.exc import OperationalError
from sqlalchemy.orm import Session

from hub.changes import Who, record_change
from hub.office import Office
from hub.store.tables.cameras import CameraRow
from hub.store.tables.lines import NodeRow
from protocol.calibration import Calibration, Calibrations


@dataclass
class NodeCameras:
    # It changes whenever any of the node's calibrations does.
    revision: int = 0
    # The ids of those whose page is open, by name.
    aimed: dict[str, int] = field(default_factory=dict)


def cameras_by_node(session: Session, aimed_ids: set[int]) -> defaultdict[int, NodeCameras]:
    nodes = defaultdict[int, NodeCameras](NodeCameras)
    for row in session.execute(select(CameraRow.id, CameraRow.node_id, CameraRow.name, CameraRow.revision)):
        nodes[row.node_id].revision += row.revision
        if row.id in aimed_ids:
            nodes[row.node_id].aimed[row.name] = row.id
    return nodes


def keep(session: Session, who: Who, row: CameraRow, calibration: Calibration, notes: Sequence[str]) -> None:
    row.revision = max(row.revision + 1, calibration.revision)
    row.calibration = replace(calibration, revision=row.revision)
    row.calibrated_at, row.notes = time.time(), tuple(notes)
    record_change(session, who, "calibrated", f"camera {row.name} of {row.node.name}", " ".join(notes))


def exchange(office: Office, node: NodeRow, offered: Calibrations) -> Calibrations:
    try:
        with office.database.writing() as session:
            rows = {row.name: row for row in session.scalars(select(CameraRow).filter_by(node_id=node.id))}
            for name in offered.cameras.keys() - rows.keys():
                rows[name] = CameraRow(node_id=node.id, name=name)
                session.add(rows[name])
            session.flush()
            for name, row in rows.items():
                if (theirs := offered.cameras.get(name)) and _is_newer(theirs, row):
                    keep(
                        session, f"(node {node.name})", row, theirs, ["This calibration came from the node."]
                    )
                elif name not in offered.cameras and row.calibration is None:
                    session.delete(row)
            return Calibrations({name: rows[name].calibration for name in offered.cameras})
    except OperationalError:
        return Calibrations({}, "the hub cannot use its database")


def _is_newer(theirs: Calibration, row: CameraRow) -> bool:
    """A node is ahead if it was calibrated at its terminal, or if the hub was put back from a backup."""
    if theirs.revision == 0:
        return replace(theirs, revision=row.revision) != row.calibration
    return theirs.revision > row.revision
