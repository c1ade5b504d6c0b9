"""Who is enrolled, and what the hub wants of them. It is read once a second instead of for each message."""

import logging
import math
import time
from dataclasses import dataclass

from sqlalchemy import select
from sqlalchemy.exc import OperationalError

from hub.calibration.copies import NodeCameras, cameras_by_node
from hub.floor.pictures import LOOKS, Pictures
from hub.floor.samples import wanted_samples
from hub.floor.stops import clearing_for
from hub.lines import post_of
from hub.office import Office
from hub.store.tables.lines import NodeRow, WorkerRow
from protocol.messages import Enrolled, Wanted
from protocol.transfers import Sample

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Member:
    node: NodeRow
    wanted: Wanted


class Directory:
    """Senders are named "node NAME" and "worker NAME", so that neither can pass for the other."""

    def __init__(self, office: Office, kept_s: float) -> None:
        self._office = office
        self._kept_s = kept_s
        self._read_at_s = -math.inf
        self._sender_by_key: dict[str, str] = {}
        self.members: dict[str, Member] = {}
        self.enrolled = Enrolled({})

    def sender_with(self, public_key: str) -> str | None:
        if time.monotonic() - self._read_at_s > self._kept_s:
            try:
                self._read()
            except OperationalError as error:
                log.error("Cannot read who is enrolled, so the last list stands: %s", error.orig)
            self._read_at_s = time.monotonic()
        return self._sender_by_key.get(public_key)

    def _read(self) -> None:
        with self._office.database.reading() as session:
            nodes = {node.public_key: node for node in session.scalars(select(NodeRow)) if node.public_key}
            workers = {each.public_key: f"worker {each.name}" for each in session.scalars(select(WorkerRow))}
            samples = wanted_samples(session)
            cameras = cameras_by_node(session, Pictures(self._office.settings, LOOKS).watched_lines())
        watched = Pictures(self._office.settings).watched_lines()
        self._sender_by_key = workers | {key: f"node {node.name}" for key, node in nodes.items()}
        self.enrolled = Enrolled({key: node.name for key, node in nodes.items()})
        self.members = {
            self._sender_by_key[key]: Member(
                node,
                self._wanted_of(
                    node, tuple(workers), node.line_id in watched, samples.get(node.id), cameras[node.id]
                ),
            )
            for key, node in nodes.items()
        }

    def _wanted_of(
        self,
        node: NodeRow,
        worker_keys: tuple[str, ...],
        watched: bool,
        sample: Sample | None,
        cameras: NodeCameras,
    ) -> Wanted:
        recipe = node.line.wanted.recipe if node.line.wanted else None
        signature = self._office.signer.sign_engine(recipe.engine_id) if recipe else ""
        return Wanted(
            recipe,
            signature,
            worker_keys,
            watched=watched,
            sample=sample,
            post=post_of(node),
            calibration_revision=cameras.revision,
            aimed_cameras=cameras.aimed,
            clears_stop=clearing_for(node),
        )
