"""A few made-up weeks of rolls, stored as a node would have sent them. Each is marked as simulated.

The photos are of generated flaws. No engine inspected these rolls: their scores are drawn at random.
"""

import itertools
import uuid
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from msgspec import Raw
from msgspec.structs import replace

from engines.bundle import sha256
from engines.vision.cascade import FirstStage
from hub.lines import lead_node, line_named
from hub.office import Office
from hub.store.records import store_batch
from node.photos import as_jpeg, photo_box
from node.sources.simulated import Simulation
from protocol.codec import pack
from protocol.geometry import UM_PER_M, UM_PER_MM, Placement
from protocol.messages import Batch, Entry
from protocol.records import Record, RollEnded, RollStarted, Segment, Sighting, Ticket
from rollsight.demo.mill import Line

DAY_S = 86_400
SEGMENT_UM = 2 * UM_PER_M
PHOTO_FRAMES = 10
# A roller of 300 mm.
ROLLER_PITCH_UM = 942 * UM_PER_MM
ROLLER_MARKS = 24
REJECTED_PER_ROLL = 5


@dataclass(frozen=True)
class Plan:
    number: str
    ticket: Ticket
    days_ago: float
    length_m: int
    flaws: int
    # Its mean grey level, over that of the line's cloth.
    tone: float
    has_roller_marks: bool = False
    has_dark_stretch: bool = False


class Scribe:
    """Stores one line's past. Do that before its node first connects, so that these rolls come first."""

    def __init__(self, office: Office, line: Line) -> None:
        self._office = office
        self._sequences = itertools.count(1)
        with office.database.reading() as session:
            known = line_named(session, line.name)
            assert known.wanted is not None
            self._node, self.recipe = lead_node(session, known), known.wanted.recipe

    def store(self, records: Iterable[Record], days_ago: float) -> None:
        entries = tuple(Entry(next(self._sequences), 0, Raw(pack(each))) for each in records)
        with self._office.database.writing() as session:
            store_batch(session, self._node, Batch("history", days_ago * DAY_S, entries, "history"))


class Chronicler:
    """Makes up one line's rolls."""

    def __init__(self, office: Office, line: Line, simulation: Simulation) -> None:
        self._office, self._line = office, line
        self._rng = np.random.default_rng(simulation.seed)
        self._epochs, self._scribe = itertools.count(1), Scribe(office, line)
        self._recipe = self._scribe.recipe
        stage = FirstStage(line.engine, self._recipe.sensitivity, line.camera.mm_per_px)
        self._threshold = stage.upper_threshold
        self._origin = Placement(0, 0, line.camera.mm_per_px)
        good = stage.screen(replace(simulation, flaws_per_frame=0).web().frame(0)[0])
        self._edges_um = self._origin.um(good.left_px), self._origin.um(good.right_px)
        self.level = good.shade
        self._looks = list(self._photographed(replace(simulation, flaws_per_frame=3)))

    def write(self, plan: Plan) -> str:
        """Gives the roll's uuid."""
        roll_id, epoch, length_um = str(uuid.uuid4()), next(self._epochs), plan.length_m * UM_PER_M
        cameras = (self._line.camera.name,)
        records: list[Record] = [
            RollStarted(roll_id, plan.number, epoch, 0, cameras, self._recipe, True, plan.ticket),
            *self._segments(plan, epoch, length_um),
            RollEnded(roll_id, epoch, length_um),
        ]
        self._scribe.store(records, plan.days_ago)
        return roll_id

    def _photographed(self, simulation: Simulation) -> Iterator[Sighting]:
        web = simulation.web()
        for image, planted in map(web.frame, range(PHOTO_FRAMES)):
            for flaw in planted:
                shown = photo_box(image.shape, flaw.box)
                if any(other is not flaw and other.box.is_near(shown) for other in planted):
                    continue
                jpeg = as_jpeg(image[shown.y0 : shown.y1, shown.x0 : shown.x1])
                self._office.photos.store(sha256(jpeg), memoryview(jpeg))
                place = self._origin.on_web(flaw.box)
                yield Sighting(flaw.flaw_class, 0, "", flaw.box, place, True, sha256(jpeg), shown)

    def _segments(self, plan: Plan, epoch: int, length_um: int) -> Iterator[Segment]:
        sightings = list(self._sightings(plan, length_um))
        for from_um in range(0, length_um, SEGMENT_UM):
            to_um = min(from_um + SEGMENT_UM, length_um)
            blank = Segment(self._line.camera.name, epoch, from_um, to_um, "dark picture")
            if plan.has_dark_stretch and from_um == 15 * SEGMENT_UM:
                yield blank
                continue
            left_um, right_um = (round(self._rng.normal(edge_um, UM_PER_MM)) for edge_um in self._edges_um)
            yield replace(
                blank,
                uninspected_reason=None,
                left_um=left_um,
                right_um=right_um,
                shade=float(self._rng.normal(self.level * plan.tone, 0.5)),
                engine_id=self._recipe.engine_id,
                sightings=tuple(each for each in sightings if from_um <= each.place.along_um < to_um),
            )

    def _sightings(self, plan: Plan, length_um: int) -> Iterator[Sighting]:
        rng = self._rng
        for index in range(plan.flaws + REJECTED_PER_ROLL):
            look = self._looks[rng.integers(len(self._looks))]
            margin = rng.exponential(5) if index < plan.flaws else -rng.exponential(1.5)
            across_um = rng.integers(
                self._edges_um[0], max(self._edges_um[1] - look.place.width_um, self._edges_um[0] + 1)
            )
            yield self._placed(look, int(rng.integers(length_um - UM_PER_M)), int(across_um), margin)
        mark = min(self._looks, key=lambda look: ("oil" not in look.flaw_class, look.place.width_um))
        for turn in range(ROLLER_MARKS if plan.has_roller_marks else 0):
            yield self._placed(mark, length_um // 2 + turn * ROLLER_PITCH_UM, sum(self._edges_um) // 3, 6)

    def _placed(self, look: Sighting, along_um: int, across_um: int, margin: float) -> Sighting:
        place = replace(look.place, along_um=along_um, across_um=across_um)
        score = float(self._threshold + margin)
        return replace(look, frame=f"simulated#{along_um}", place=place, score=score, counts=bool(margin > 0))
