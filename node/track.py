"""One camera's way along the odometer: from its screened frames, in order, to stretches and sightings."""

from collections import deque
from collections.abc import Sequence
from itertools import groupby

from engines.vision.cascade import Outcome
from engines.vision.health import FLAGGED_ALL_OVER
from node.continuity import FROZEN, Continuity
from node.mount import Mount
from node.screening import Screening, Setup
from node.segments import Segmenter, Sighted
from node.sources.frame import LEAST_STEP_PX, printable
from protocol.geometry import Placement
from protocol.records import SEAM, Segment, Sighting

# Of those that are kept from cloth which is unlike the article.
MOST_STRANGE_FLAWS_A_FRAME = 6
MOST_STRANGE_FLAWS_A_ROLL = 100
STANDS_OUT_BY = 1.25
# So many gaps, among so many of the latest stretches, keep coming.
RECURRING_GAPS, RECENT_STRETCHES = 3, 8


class Track:
    def __init__(self, mount: Mount, segmenter: Segmenter, at_um: int) -> None:
        self.mount = mount
        self.segmenter = segmenter
        self.begin_roll()
        # Counted in rows, so that rounding never adds up.
        self.at_px = mount.rows_px(at_um)
        self.run: int | None = None
        # What has passed while this run was watching.
        self.seen_px = 0
        self.forget_trouble()

    def forget_trouble(self) -> None:
        # Why the latest frame, or most of the latest cloth, was not inspected.
        self.trouble: str | None = None
        self._recent = deque[Segment](maxlen=RECENT_STRETCHES)

    def begin_roll(self) -> None:
        self._continuity = Continuity()
        self._strange_flaws = 0

    def judge(
        self, screening: Screening, setup: Setup, epoch: int, otherwise: str | None
    ) -> tuple[Segment, list[Sighted]]:
        """Takes the next frame, once stage 2's answers are in. `otherwise` is a last reason against it."""
        placement = self.mount.placement(self.at_px)
        cloth, reason = screening.cloth, screening.uninspected_reason
        has_moved, is_live = screening.new_rows_px >= LEAST_STEP_PX, screening.taken_at_s is not None
        if cloth and has_moved and self._continuity.is_repeat(cloth, is_live=is_live):
            # Its flaws were counted in the frame that it repeats.
            sighted, reason = list[Sighted](), reason or FROZEN
        else:
            sighted, unanswered = _decide(screening, placement)
            wrong = self._continuity.article_fault(cloth, reason)
            if wrong:
                sighted = self._few_of(sighted)
            elif reason == FLAGGED_ALL_OVER:
                # The strongest. It may be a wreck, or the first of another article.
                sighted = sighted[:1]
            changed = self._continuity.sudden_change(cloth) if cloth else None
            reason = wrong or reason or changed or unanswered
        reason = reason or otherwise
        self.at_px += screening.new_rows_px
        self.seen_px += screening.new_rows_px
        stretch = Segment(
            camera=self.mount.name,
            epoch=epoch if self.run is None else self.run,
            from_um=placement.along_um,
            to_um=self.mount.um(self.at_px),
            uninspected_reason=reason and printable(reason),
            left_um=placement.across_at(cloth.left_px) if cloth else None,
            right_um=placement.across_at(cloth.right_px) if cloth else None,
            shade=float(cloth.shade) if cloth else None,
            engine_id=setup.recipe.engine_id or None,
            signs=screening.signs,
            gauging=screening.gauging,
        )
        self._recent.append(stretch)
        self.trouble = stretch.uninspected_reason or _recurring_reason(self._recent)
        return stretch, sighted

    def _few_of(self, sighted: list[Sighted]) -> list[Sighted]:
        """A flaw that stands alone or out is real on any cloth. Many alike say that the cloth is another."""
        flaws = [each for each in sighted if each.sighting.counts]
        if self._strange_flaws >= MOST_STRANGE_FLAWS_A_ROLL:
            return []
        if len(flaws) > MOST_STRANGE_FLAWS_A_FRAME:
            crowd = sorted(each.sighting.score for each in flaws)[-MOST_STRANGE_FLAWS_A_FRAME - 1]
            flaws = [each for each in flaws if each.sighting.score > STANDS_OUT_BY * crowd]
        self._strange_flaws += len(flaws)
        return flaws


def _recurring_reason(stretches: Sequence[Segment]) -> str | None:
    """A good frame follows each gap at once, so the latest alone would hide that most cloth is missed."""
    gaps = sum(is_gap for is_gap, _ in groupby(bool(each.uninspected_reason) for each in stretches))
    missed = [each for each in stretches if each.uninspected_reason]
    missed_um, all_um = (sum(each.to_um - each.from_um for each in own) for own in (missed, stretches))
    return missed[-1].uninspected_reason if gaps >= RECURRING_GAPS and 2 * missed_um > all_um else None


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
