"""What a node and a worker tell Prometheus. No label holds a roll, a reason or an engine, which never end."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import get_args

from node.conductor import OVERLOADED
from node.conveyor import Conveyor
from node.dispatch import Dispatcher
from node.heat import HeatWatch
from node.outbox import Outbox
from node.remembered import Remembered
from node.worker import Worker
from protocol.geometry import UM_PER_M
from protocol.messages import Post
from protocol.metrics import Reading, service_reading
from protocol.piece.grading import Verdict
from protocol.records import Piece, Record, Segment

POST_FILE = "post.json"


@dataclass
class _Tally:
    """Of one camera, since the node started."""

    inspected_um: int = 0
    uninspected_um: int = 0
    shed_um: int = 0
    sightings: int = 0

    def add(self, segment: Segment) -> None:
        length_um = segment.to_um - segment.from_um
        self.sightings += sum(sighting.counts for sighting in segment.sightings)
        if segment.uninspected_reason is None:
            self.inspected_um += length_um
        else:
            self.uninspected_um += length_um
            self.shed_um += length_um if segment.uninspected_reason == OVERLOADED else 0

    def readings(self) -> Iterator[Reading]:
        for name, meaning, amount_um in (
            ("inspected", "Cloth that was judged.", self.inspected_um),
            ("uninspected", "Cloth that passed with no verdict, for any reason.", self.uninspected_um),
            ("shed", "Uninspected cloth that the node was too slow for.", self.shed_um),
        ):
            yield Reading(f"{name}_metres_total", meaning, amount_um / UM_PER_M)
        yield Reading("sightings_total", "Flaws seen, once for each frame that shows one.", self.sightings)


class NodeMetrics:
    """It counts records, and reads all else when Prometheus asks."""

    def __init__(self, state: Path, cameras: Iterable[str], *, for_pieces: bool = False) -> None:
        # Remembered, so that a node which starts while the hub is away keeps its labels.
        self.post = Remembered(state / POST_FILE, Post())
        self._tallies = {} if for_pieces else {camera: _Tally() for camera in cameras}
        self._pieces: dict[str, int] = dict.fromkeys(get_args(Verdict) if for_pieces else (), 0)

    def count(self, record: Record) -> None:
        if isinstance(record, Segment):
            self._tallies.setdefault(record.camera, _Tally()).add(record)
        elif isinstance(record, Piece):
            self._pieces[record.verdict] += 1

    def readings(
        self, pipeline: Conveyor, dispatcher: Dispatcher, outbox: Outbox, heat: HeatWatch
    ) -> Iterator[Reading]:
        labels = self.post.latest.labels
        for camera, tally in self._tallies.copy().items():
            yield from (each._replace(labels=labels | {"camera": camera}) for each in tally.readings())
        for verdict, count in self._pieces.items():
            yield Reading("pieces_total", "Pieces, by verdict.", count, labels | {"verdict": verdict})
        for each in (
            service_reading("node"),
            _throttled(heat),
            Reading("backlog_ratio", "How full the queue of live frames is.", pipeline.backlog_share),
            Reading("forwarded_total", "Regions sent to stage 2.", dispatcher.asked),
            Reading("unanswered_regions", "Regions that wait for stage 2.", dispatcher.unanswered),
            Reading("outbox_records", "Records on disk that the hub does not have.", outbox.undelivered),
        ):
            yield each._replace(labels={**each.labels, **labels})


def worker_readings(worker: Worker, heat: HeatWatch) -> list[Reading]:
    return [
        service_reading("worker"),
        _throttled(heat),
        Reading("worker_examined_total", "Regions that got a finding.", worker.examined),
        Reading("worker_failed_total", "Regions that were refused, or could not be examined.", worker.failed),
    ]


def _throttled(heat: HeatWatch) -> Reading:
    return Reading("throttled", "1 while the machine reports that heat slows it.", heat.alarm is not None)
