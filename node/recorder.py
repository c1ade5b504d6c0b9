"""The ordered step: lays screened frames along the odometer, and turns them into a roll's records."""

import uuid
from dataclasses import dataclass

from msgspec.structs import replace

from engines.vision.cascade import Outcome
from node.continuity import FROZEN, Continuity
from node.screening import Screening, Setup
from node.segments import Segmenter, Sighted, Write
from node.sources.frame import printable
from protocol.geometry import Placement
from protocol.records import RollEnded, RollStarted, Segment, Sighting


@dataclass(frozen=True)
class Camera:
    name: str
    mm_per_px: float
    # Of its first column, from the machine's datum.
    across_um: int = 0


class Recorder:
    def __init__(self, camera: Camera, epoch: int, write: Write, *, with_photos: bool = True) -> None:
        self._camera = camera
        self._epoch = epoch
        self._write = write
        self._origin = Placement(0, camera.across_um, camera.mm_per_px)
        self._segmenter = Segmenter(write, with_photos=with_photos)
        self._continuity = Continuity()
        self._roll_id = ""
        # Counted in rows, so that rounding never adds up.
        self._odometer_px = 0
        self.frames = 0
        # Why the latest frame was not inspected, if it was not.
        self.trouble: str | None = None

    @property
    def odometer_um(self) -> int:
        return self._origin.um(self._odometer_px)

    def start_roll(self, number: str, setup: Setup, *, simulated: bool) -> None:
        self._roll_id = str(uuid.uuid4())
        self._continuity = Continuity()
        cameras = (self._camera.name,)
        self._write(
            RollStarted(
                self._roll_id,
                printable(number),
                self._epoch,
                self.odometer_um,
                cameras,
                setup.recipe,
                simulated,
            ),
            {},
        )

    def end_roll(self) -> None:
        self.flush()
        self._write(RollEnded(self._roll_id, self._epoch, self.odometer_um), {})

    def tick(self) -> None:
        self._segmenter.close_if_due()

    def flush(self) -> None:
        self._segmenter.close()

    def add(self, screening: Screening, setup: Setup) -> None:
        """Takes the next frame, once stage 2's answers are in."""
        placement = replace(self._origin, along_um=self.odometer_um)
        cloth, reason = screening.cloth, screening.uninspected_reason
        if cloth is not None and self._continuity.is_repeat(cloth):
            # Its flaws were counted in the frame that it repeats.
            sighted, reason = list[Sighted](), reason or FROZEN
        else:
            sighted, unanswered = _decide(screening, setup, placement)
            narrowed = self._continuity.width_fault(cloth) if cloth else None
            reason = reason or narrowed or unanswered
        self._odometer_px += screening.new_rows_px
        self.frames += 1
        stretch = Segment(
            camera=self._camera.name,
            epoch=self._epoch,
            from_um=placement.along_um,
            to_um=self.odometer_um,
            uninspected_reason=reason and printable(reason),
            left_um=placement.across_um + placement.um(cloth.left_px) if cloth else None,
            right_um=placement.across_um + placement.um(cloth.right_px) if cloth else None,
            shade=float(cloth.shade) if cloth else None,
            engine_id=setup.recipe.engine_id,
        )
        self.trouble = stretch.uninspected_reason
        self._segmenter.add(stretch, sighted)


def _decide(screening: Screening, setup: Setup, placement: Placement) -> tuple[list[Sighted], str | None]:
    """The frame's sightings, and the reason if any region was left undecided."""
    sighted, reason = [], None
    for flag in screening.flags:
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
        )
        sighted.append(Sighted(sighting, flag.photo))
    return sighted, reason
