"""An engine for a source that came without one."""

import sys
from collections.abc import Sequence
from functools import partial

from engines.arrays import Image
from engines.bundle import Engine
from engines.learn import learn

SAMPLE_PIXELS = 40_000_000


def learn_from_source(
    sample: Sequence[tuple[str, Image]], usual_shape: tuple[int, ...], mm_per_px: float, *, second_look: bool
) -> Engine:
    say = partial(print, file=sys.stderr)
    frames = [(name, image) for name, image in sample if image.shape[:2] == usual_shape[:2]]
    say(
        f"No engine was given, so one is learned from the source itself ({len(frames)} frames). "
        "One made by `rollsight learn` from flawless cloth finds more."
    )
    learned = learn(frames, mm_per_px, second_look=second_look, inspecting_same_frames=True, progress=say)
    for note in learned.notes:
        say(note)
    return learned.engine
