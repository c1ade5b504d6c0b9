"""The paper's table 7 and section 6.4: frames a second from disk, and where the cascade's gain comes from."""

import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple, TypeVar

from engines.arrays import Image
from engines.vision.images import read_image
from rollsight.papers.table import Figure

# The paper's section 4.4.
QUEUE_DEPTH = 8

_In = TypeVar("_In")
_Out = TypeVar("_Out")


class _Run(NamedTuple):
    wall_s: float
    inference_s: float


def timing_figures(
    files: Sequence[Path], is_flagged: Callable[[Image], bool], detect: Callable[[Image], object]
) -> list[Figure]:
    spent_s: list[float] = []

    def timed(stage: Callable[[Image], _Out]) -> Callable[[Image], _Out]:
        def call(image: Image) -> _Out:
            began_s = time.perf_counter()
            answer = stage(image)
            spent_s.append(time.perf_counter() - began_s)
            return answer

        return call

    def run(answers: Iterable[object]) -> _Run:
        spent_s.clear()
        began_s = time.perf_counter()
        deque(answers, maxlen=0)
        return _Run(time.perf_counter() - began_s, sum(spent_s))

    stage_1, stage_2 = timed(is_flagged), timed(detect)
    # The first call of each model is slow.
    run(stage(read_image(files[0])) for stage in (stage_1, stage_2))
    detector = run(map(stage_2, map(read_image, files)))
    screen = run(map(stage_1, map(read_image, files)))
    cascade = run(_on_a_thread(stage_2, filter(stage_1, _on_a_thread(read_image, files))))
    control = run(map(stage_2, _on_a_thread(read_image, files)))

    gain_s, saved_s = detector.wall_s - cascade.wall_s, detector.inference_s - cascade.inference_s
    return [
        Figure("Frames a second: detector alone", 9.86, len(files) / detector.wall_s, ".2f"),
        Figure("Frames a second: autoencoder alone", 12.16, len(files) / screen.wall_s, ".2f"),
        Figure("Frames a second: cascade, overlapped", 13.45, len(files) / cascade.wall_s, ".2f"),
        Figure("Frames a second: detector alone, overlapped", None, len(files) / control.wall_s, ".2f"),
        Figure("Cascade over detector alone", 1.36, detector.wall_s / cascade.wall_s, ".2f"),
        Figure("Inference time that the cascade saves", 0.051, saved_s / detector.inference_s, ".1%"),
        Figure("Share of its gain from overlap", 0.911, 1 - saved_s / gain_s if gain_s > 0 else None, ".1%"),
    ]


def _on_a_thread(work: Callable[[_In], _Out], items: Iterable[_In]) -> Iterator[_Out]:
    """As `map`, working ahead by no more than the paper's queue holds."""
    with ThreadPoolExecutor(1) as thread:
        waiting = deque[Future[_Out]]()
        for item in items:
            waiting.append(thread.submit(work, item))
            if len(waiting) > QUEUE_DEPTH:
                yield waiting.popleft().result()
        yield from (each.result() for each in waiting)
