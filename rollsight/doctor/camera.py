"""What a camera shows, and sources that show it for as long as a soak lasts."""

import itertools
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from threading import Event, Timer

from engines.arrays import Image
from engines.vision.cascade import FirstStage
from engines.vision.images import ImageError
from node.sources.cameras.camera import Camera
from node.sources.cameras.stills import stills
from node.sources.frame import Frame, Source, Stopping
from protocol.errors import InputError
from rollsight.timed_roll import TimedRoll

SAMPLED_FRAMES = 12
PATIENCE_S = 20.0


def _frames_of(source: Source, stopping: Stopping) -> Iterator[Frame]:
    return (each for roll in source.rolls(stopping) for each in roll.frames if isinstance(each, Frame))


@dataclass(frozen=True)
class Sample:
    images: list[Image]
    # Why each of the other frames gave none.
    failures: list[str]

    def troubles(self, stage: FirstStage) -> Counter[str]:
        """How many frames would be uninspected, by reason."""
        reasons = [stage.screen(image).uninspected_reason for image in self.images]
        return Counter(filter(None, self.failures + reasons))


def take_sample(source: Source) -> Sample:
    sample, out_of_time = Sample([], []), Event()
    timer = Timer(PATIENCE_S, out_of_time.set)
    timer.start()
    try:
        for frame in itertools.islice(_frames_of(source, out_of_time), SAMPLED_FRAMES):
            try:
                image = frame.load()
            except ImageError as error:
                sample.failures.append(str(error).rstrip("."))
                continue
            if image.shape[:2] == source.shape[:2]:
                sample.images.append(image)
            else:
                sample.failures.append(f"{frame.name} is of another size")
    finally:
        timer.cancel()
    if not sample.images:
        raise InputError(next(iter(sample.failures), f"It gave no frame in {PATIENCE_S:g} s."))
    return sample


def take_live_sample(camera: Camera) -> Sample:
    """Straight from the camera, so the cloth need not move."""
    sample = Sample([], [])
    try:
        with closing(stills(camera, PATIENCE_S)) as images:
            sample.images.extend(itertools.islice(images, SAMPLED_FRAMES))
    except InputError as error:
        if not sample.images:
            raise
        sample.failures.append(str(error).rstrip("."))
    return sample


def looped_images(images: Sequence[Image], seconds: float) -> TimedRoll:
    frames = [Frame(f"sample#{index}", image.view) for index, image in enumerate(images)]
    return TimedRoll(images[0].shape, partial(_laps, lambda _: frames, seconds))


def looped_source(source: Source, sample: Sample, seconds: float) -> TimedRoll:
    """Files are decoded afresh, as in service. A live camera will not hurry, so its sample stands in."""
    if source.live:
        return looped_images(sample.images, seconds)
    return TimedRoll(source.shape, partial(_laps, partial(_frames_of, source), seconds))


def _laps(
    one_lap: Callable[[Stopping], Iterable[Frame]], seconds: float, stopping: Stopping
) -> Iterator[Frame]:
    end_s = time.monotonic() + seconds
    while not stopping.is_set():
        for frame in one_lap(stopping):
            yield frame
            if time.monotonic() >= end_s:
                return
