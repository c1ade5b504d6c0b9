"""Which cloth was inspected, and which pass over it counts."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from statistics import median_low

from protocol.geometry import UM_PER_MM
from protocol.records import Segment, Sighting
from protocol.roll.joining import TOUCH_UM
from protocol.roll.marks import Layout
from protocol.roll.spans import Spans

NOT_REPORTED = "no result from the camera"
SO_UNKNOWN = "so an unknown length went by"
COUNT_LOST = f"the odometer lost count, {SO_UNKNOWN}"


@dataclass(frozen=True, order=True)
class Stretch:
    """Cloth that was not inspected."""

    from_um: int
    to_um: int
    reason: str
    # Those that missed it, where others did not miss it in the same way.
    cameras: tuple[str, ...] = ()

    @property
    def description(self) -> str:
        return f"{self.reason} (camera {', '.join(self.cameras)})" if self.cameras else self.reason


def uninspected_stretches(layout: Layout, cameras: Sequence[str]) -> tuple[Stretch, ...]:
    by_camera: dict[str, list[Segment]] = {camera: [] for camera in cameras}
    for segment in layout.segments:
        if segment.camera in by_camera:
            by_camera[segment.camera].append(segment)

    missed_by: dict[Stretch, list[str]] = defaultdict(list)
    # A roll that names no camera was seen by none.
    for camera, segments in (by_camera or {"": []}).items():
        for stretch in _missed(segments, layout.length_um):
            missed_by[stretch].append(camera)

    stretches = [
        Stretch(s.from_um, s.to_um, s.reason, tuple(names) if len(names) < len(by_camera) else ())
        for s, names in missed_by.items()
    ]
    if layout.length_um:
        stretches += [Stretch(0, layout.length_um, reason) for reason in _blind_strips(by_camera)]
    for at_um, cause in layout.counts_lost:
        stretches.append(Stretch(at_um, at_um, f"{cause}, {SO_UNKNOWN}" if cause else COUNT_LOST))
    return tuple(sorted(stretches))


def _blind_strips(by_camera: Mapping[str, Sequence[Segment]]) -> Iterator[str]:
    """Between neighbouring cameras, each of which has the cloth end where its own view does."""
    views = []
    for camera, segments in by_camera.items():
        lefts_um = [s.left_um for s in segments if s.left_um is not None]
        rights_um = [s.right_um for s in segments if s.right_um is not None]
        if not (lefts_um and rights_um):
            # All that this camera should have seen is uninspected already.
            return
        views.append((median_low(lefts_um), median_low(rights_um), camera))
    for left_um, _, camera in views:
        before = [(right_um, other) for start_um, right_um, other in views if start_um < left_um]
        reach_um, neighbour = max(before, default=(left_um, camera))
        if left_um - reach_um > TOUCH_UM:
            yield f"cameras {neighbour} and {camera} miss {(left_um - reach_um) // UM_PER_MM} mm between them"


def _missed(segments: Sequence[Segment], length_um: int) -> list[Stretch]:
    explained = Spans((s.from_um, s.to_um) for s in segments if s.uninspected_reason is None)
    by_reason: dict[str, Spans] = defaultdict(Spans)
    failures = [
        (s.from_um, s.to_um, s.uninspected_reason) for s in segments if s.uninspected_reason is not None
    ]
    for from_um, to_um, reason in [*failures, (0, length_um, NOT_REPORTED)]:
        for gap in explained.gaps(from_um, to_um):
            by_reason[reason].add(*gap)
        explained.add(from_um, to_um)
    return [Stretch(*span, reason) for reason, spans in by_reason.items() for span in spans]


def counting_sightings(segments: Sequence[Segment]) -> list[Sighting]:
    """All but the rejected ones, and those from a second pass over cloth that was already inspected."""
    inspected: dict[str, Spans] = defaultdict(Spans)
    counting = []
    for segment in segments:
        earlier = inspected[segment.camera]
        counting += [s for s in segment.sightings if s.counts and not _seen_before(s, segment, earlier)]
        if segment.uninspected_reason is None:
            earlier.add(segment.from_um, segment.to_um)
    return counting


def _seen_before(sighting: Sighting, segment: Segment, earlier: Spans) -> bool:
    from_um = sighting.place.along_um
    to_um = from_um + max(sighting.place.length_um, 1)
    # A flaw at a frame join can lie just before its own segment. That is no second pass.
    return segment.from_um <= from_um < segment.to_um and not earlier.gaps(from_um, to_um)
