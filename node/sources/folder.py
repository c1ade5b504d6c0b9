"""Image files, laid end to end as one roll."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from statistics import median_high

from engines.vision.images import ImageError, bits_needed, read_image, read_samples
from node.sources.frame import Frame, Roll, Stopping

# The usual size is the first to lead every other by this many files.
DECISIVE_LEAD = 3


class FolderSource:
    live = False
    simulated = False

    def __init__(self, number: str, files: Sequence[Path]) -> None:
        self._number = number
        self._files = files
        # By its own values, a dark 16-bit frame would be taken for a well-lit 10-bit one.
        self.shape, self._least_bits = _usual_shape_and_bits(files)

    def rolls(self, stopping: Stopping) -> Iterator[Roll]:
        read = partial(read_image, least_bits=self._least_bits)
        yield Roll(self._number, (Frame(file.name, partial(read, file)) for file in self._files))


def spread(count: int) -> list[int]:
    """Every index below `count`, ordered so that any first few are evenly spread: 0, 4, 2, 6, 1..."""
    bits = count.bit_length()
    return sorted(range(count), key=lambda index: f"{index:0{bits}b}"[::-1])


def _usual_shape_and_bits(files: Sequence[Path]) -> tuple[tuple[int, ...], int]:
    votes = Counter[tuple[int, ...]]()
    depths, errors = [], []
    for index in spread(len(files)):
        try:
            samples = read_samples(files[index])
        except ImageError as error:
            errors.append(str(error))
            continue
        votes[samples.shape] += 1
        depths.append(bits_needed(samples))
        most, next_most, *_ = *sorted(votes.values(), reverse=True), 0
        if most - next_most >= DECISIVE_LEAD:
            break
    if not votes:
        raise ImageError(errors[0] if len(files) == 1 else f"No image can be read. {errors[0]}")
    return votes.most_common(1)[0][0], median_high(depths)
