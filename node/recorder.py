"""The ordered step: lays screened frames along the odometer, and turns them into a roll's records."""

from collections.abc import Callable
from dataclasses import dataclass

from msgspec.structs import replace

from engines.vision.cascade import Outcome
from node.continuity import FROZEN, Continuity
from node.marks import Marks, RollOrder
from node.photos import photo_box
from node.screening import Screening, Setup
from node.segments import Segmenter, Sighted
from node.sources.frame import Missed, printable
from protocol.geometry import UM_PER_M, UM_PER_MM, Placement
from protocol.records import Segment, Sighting

BETWEEN_ROLLS = "no roll was started, so its article is not known"

# The hub refuses a segment of over a kilometre.
LONGEST_SKIP_UM = 100 * UM_PER_M


@dataclass(frozen=True)
class Camera:
    name: str
    mm_per_px: float
    frame_shape: tuple[int, ...]
    # Of its first column, from the machine's datum.
    across_um: int = 0

    def rows_px(self, length_um: int) -> int:
        return round(length_um / (self.mm_per_px * UM_PER_MM))


class Recorder:
    def __init__(
        self,
        camera: Camera,
        marks: Marks,
        *,
        simulated: bool = False,
        with_photos: bool = True,
        on_verdict: Callable[[], None] = lambda: None,
    ) -> None:
        self._camera = camera
        self.marks = marks
        self._simulated = simulated
        self._on_verdict = on_verdict
        self._origin = Placement(0, camera.across_um, camera.mm_per_px)
        self._segmenter = Segmenter(marks.add_segment, with_photos=with_photos)
        self._continuity = Continuity()
        # Counted in rows, so that rounding never adds up.
        self._odometer_px = camera.rows_px(marks.now.at_um)
        self._unseen_px = self._odometer_px
        self.frames = 0
        # Why the latest frame was not inspected, if it was not.
        self.trouble: str | None = None

    @property
    def odometer_um(self) -> int:
        return self._origin.um(self._odometer_px)

    @property
    def seen_um(self) -> int:
        """What has passed while this run was watching, from which the line's speed is reckoned."""
        return self._origin.um(self._odometer_px - self._unseen_px)

    def begin_source_roll(self, order: RollOrder | None, setup: Setup) -> None:
        self.marks.begin_source_roll()
        self.change_roll(order, setup)

    def end_source_roll(self) -> None:
        self.flush()
        self.marks.end_source_roll()

    def change_roll(self, order: RollOrder | None, setup: Setup) -> None:
        """With no order, any cloth that follows gets an unnumbered roll, and counts as uninspected."""
        self.flush()
        self.marks.end_roll()
        self.trouble = None
        if order is not None:
            self._start(order, setup)

    def tick(self) -> None:
        self._segmenter.close_if_due()

    def flush(self) -> None:
        self._segmenter.close()

    def catch_up(self, missed: Missed, setup: Setup) -> None:
        """Cloth that passed before this run was watching."""
        self.skip(missed, setup)
        self._unseen_px += missed.rows_px

    def skip(self, missed: Missed, setup: Setup) -> None:
        most_px = self._camera.rows_px(LONGEST_SKIP_UM)
        for done_px in range(0, missed.rows_px, most_px):
            self.add(Screening("", min(most_px, missed.rows_px - done_px), missed.reason), setup)
            self.flush()

    def add(self, screening: Screening, setup: Setup) -> None:
        """Takes the next frame, once stage 2's answers are in."""
        if self.marks.now.roll is None:
            self._start(None, setup)
        placement = replace(self._origin, along_um=self.odometer_um)
        cloth, reason = screening.cloth, screening.uninspected_reason
        if cloth is not None and self._continuity.is_repeat(cloth):
            # Its flaws were counted in the frame that it repeats.
            sighted, reason = list[Sighted](), reason or FROZEN
        else:
            sighted, unanswered = _decide(screening, setup, placement, self._camera)
            narrowed = self._continuity.width_fault(cloth) if cloth else None
            reason = reason or narrowed or unanswered
        if self.marks.open_order is None:
            reason = reason or BETWEEN_ROLLS
        self._odometer_px += screening.new_rows_px
        self.frames += 1
        stretch = Segment(
            camera=self._camera.name,
            epoch=self.marks.epoch,
            from_um=placement.along_um,
            to_um=self.odometer_um,
            uninspected_reason=reason and printable(reason),
            left_um=placement.across_um + placement.um(cloth.left_px) if cloth else None,
            right_um=placement.across_um + placement.um(cloth.right_px) if cloth else None,
            shade=float(cloth.shade) if cloth else None,
            engine_id=setup.recipe.engine_id or None,
            signs=screening.signs,
        )
        self.trouble = stretch.uninspected_reason
        self._segmenter.add(stretch, sighted)
        self._on_verdict()

    def _start(self, order: RollOrder | None, setup: Setup) -> None:
        self._continuity = Continuity()
        order = order and order._replace(number=printable(order.number))
        self.marks.start_roll(order, (self._camera.name,), setup.recipe, simulated=self._simulated)


def _decide(
    screening: Screening, setup: Setup, placement: Placement, camera: Camera
) -> tuple[list[Sighted], str | None]:
    """The frame's sightings, and the reason if any region was left undecided."""
    sighted, reason = [], None
    for flag in screening.flags:
        assert setup.stage is not None
        answer = flag.answer.result()
        decision = setup.stage.decide(flag.region, answer.finding)
        if decision.outcome is Outcome.UNINSPECTED:
            reason = f"no answer from stage 2: {answer.error or 'its score is not finite'}"
            continue
        sighting = Sighting(
            flaw_class=decision.flaw_class,
            score=float(decision.score),
            frame=printable(screening.frame_name),
            box=flag.region.box,
            place=placement.on_web(flag.box_on_stretch),
            counts=decision.outcome is Outcome.DEFECT,
            photo_box=photo_box(camera.frame_shape, flag.region.box),
        )
        sighted.append(Sighted(sighting, flag.photo))
    return sighted, reason
