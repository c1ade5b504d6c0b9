"""One camera's way along the odometer: from its screened frames, in order, to stretches and sightings."""

from engines.vision.cascade import Outcome
from node.continuity import FROZEN, Continuity
from node.mount import Mount
from node.screening import Screening, Setup
from node.segments import Segmenter, Sighted
from node.sources.frame import LEAST_STEP_PX, printable
from protocol.geometry import Placement
from protocol.records import SEAM, Segment, Sighting


class Track:
    def __init__(self, mount: Mount, segmenter: Segmenter, at_um: int) -> None:
        self.mount = mount
        self.segmenter = segmenter
        self.continuity = Continuity()
        # Counted in rows, so that rounding never adds up.
        self.at_px = mount.rows_px(at_um)
        # What has passed while this run was watching.
        self.seen_px = 0
        # Why the latest frame was not inspected, if it was not.
        self.trouble: str | None = None

    def judge(
        self, screening: Screening, setup: Setup, epoch: int, otherwise: str | None
    ) -> tuple[Segment, list[Sighted]]:
        """Takes the next frame, once stage 2's answers are in. `otherwise` is a last reason against it."""
        placement = self.mount.placement(self.at_px)
        cloth, reason = screening.cloth, screening.uninspected_reason
        if cloth and screening.new_rows_px >= LEAST_STEP_PX and self.continuity.is_repeat(cloth):
            # Its flaws were counted in the frame that it repeats.
            sighted, reason = list[Sighted](), reason or FROZEN
        elif wrong := self.continuity.article_fault(reason):
            sighted, reason = [], wrong
        else:
            sighted, unanswered = _decide(screening, placement)
            narrowed = self.continuity.width_fault(cloth) if cloth else None
            reason = reason or narrowed or unanswered
        reason = reason or otherwise
        self.at_px += screening.new_rows_px
        self.seen_px += screening.new_rows_px
        stretch = Segment(
            camera=self.mount.name,
            epoch=epoch,
            from_um=placement.along_um,
            to_um=self.mount.um(self.at_px),
            uninspected_reason=reason and printable(reason),
            left_um=placement.across_at(cloth.left_px) if cloth else None,
            right_um=placement.across_at(cloth.right_px) if cloth else None,
            shade=float(cloth.shade) if cloth else None,
            engine_id=setup.recipe.engine_id or None,
            signs=screening.signs,
        )
        self.trouble = stretch.uninspected_reason
        return stretch, sighted


def _decide(screening: Screening, placement: Placement) -> tuple[list[Sighted], str | None]:
    """The frame's sightings, and the reason if any region was left undecided."""
    sighted, reason = [], None
    for flag in screening.flags:
        answer = flag.answer.result()
        decision = flag.stage.decide(flag.region, answer.finding)
        if decision.outcome is Outcome.UNINSPECTED:
            reason = f"no answer from stage 2: {answer.error or 'its score is not finite'}"
            continue
        sighting = Sighting(
            flaw_class=SEAM if flag.is_seam else decision.flaw_class,
            score=float(decision.score),
            frame=printable(screening.frame_name),
            box=flag.region.box,
            place=placement.on_web(flag.box_on_stretch, flag.region.box),
            counts=decision.outcome is Outcome.DEFECT,
            photo_box=flag.photo_box,
        )
        sighted.append(Sighted(sighting, flag.photo))
    return sighted, reason
