"""Gathers frames' verdicts into segments, so that clean cloth costs about one record a second."""

import heapq
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from msgspec.structs import astuple, replace

from engines.arrays import Image
from engines.bundle import sha256
from node.photos import as_jpeg
from protocol.records import Segment, Sighting, Signs

LONGEST_OPEN_S = 0.8
MOST_REJECTED_KEPT = 3

# Takes a segment and the JPEGs that it names, by their hashes.
Write = Callable[[Segment, Mapping[str, bytes]], None]


class Sighted(NamedTuple):
    sighting: Sighting
    photo: Image


@dataclass
class _Open:
    segment: Segment
    sighted: list[Sighted]
    close_at_s: float


class Segmenter:
    def __init__(self, write: Write, *, with_photos: bool) -> None:
        self._write = write
        self._with_photos = with_photos
        self._open: _Open | None = None

    def add(self, stretch: Segment, sighted: Sequence[Sighted]) -> None:
        """Takes one frame's stretch, which abuts the last. One with a flaw is written alone, and at once.

        One that was gauged starts a segment, which then says where the reading was taken.
        """
        flawed = any(each.sighting.counts for each in sighted)
        if self._open is not None and (flawed or stretch.gauging or not _alike(self._open.segment, stretch)):
            self.close()
        if self._open is None:
            self._open = _Open(stretch, [], time.monotonic() + (0 if flawed else LONGEST_OPEN_S))
        else:
            self._open.segment = _joined(self._open.segment, stretch)
        self._open.sighted = _worth_keeping([*self._open.sighted, *sighted])
        self.close_if_due()

    def close_if_due(self) -> None:
        if self._open is not None and time.monotonic() >= self._open.close_at_s:
            self.close()

    def close(self) -> None:
        if self._open is None:
            return
        closing, self._open = self._open, None
        sightings, photos = [], {}
        for sighting, photo in closing.sighted:
            if self._with_photos:
                jpeg = as_jpeg(photo)
                photos[name := sha256(jpeg)] = jpeg
                sighting = replace(sighting, photo_sha256=name)
            sightings.append(sighting)
        self._write(replace(closing.segment, sightings=tuple(sightings)), photos)


def _worth_keeping(sighted: list[Sighted]) -> list[Sighted]:
    rejected = (each for each in sighted if not each.sighting.counts)
    strongest = heapq.nlargest(MOST_REJECTED_KEPT, rejected, key=lambda each: each.sighting.score)
    return [each for each in sighted if each.sighting.counts] + strongest


def _alike(first: Segment, second: Segment) -> bool:
    same_status = first.uninspected_reason == second.uninspected_reason
    return same_status and (first.shade is None) == (second.shade is None)


def _joined(first: Segment, second: Segment) -> Segment:
    """Its measures are averaged by length, so a roll's area does not depend on where segments close."""
    weight = (second.to_um - second.from_um) / (second.to_um - first.from_um)
    means: dict[str, object] = {}
    for field, digits in (("left_um", None), ("right_um", None), ("shade", 2)):
        before, after = getattr(first, field), getattr(second, field)
        if before is not None:
            means[field] = round(before + weight * (after - before), digits)
    if first.signs and second.signs:
        pairs = zip(astuple(first.signs), astuple(second.signs), strict=True)
        means["signs"] = Signs(*(before + weight * (after - before) for before, after in pairs))
    return replace(first, to_um=second.to_um, **means)
