"""How true bow and skew are, on drawn cloth and on real images bent by known amounts, and what they cost.

python -m benchmarks.measures
"""

import dataclasses
import time
from collections.abc import Iterable, Sequence
from pathlib import Path

import cv2
import numpy as np

from benchmarks.commands import REAL_DATA
from engines.arrays import Image
from engines.data.cloth import KINDS, draw_cloth, random_article
from engines.vision.cloth import find_cloth
from engines.vision.health import UnfitFrameError
from engines.vision.images import list_images, read_image
from engines.vision.survey import grey_of
from node.gauging import gauge
from node.mount import Mount
from protocol.records import Segment
from protocol.roll.edges import measure_edges
from protocol.roll.measures import Measures, measure

MOUNT = Mount("camera", 0.25)
FRAME_UM = 100_000
# Skew and bow, in percent of the width.
BENDS = ((3.0, 0.0), (-2.0, 1.5), (0.0, -2.0))
REAL = ("aitex/00", "aitex/02", "aitex/04", "mill", "tilda-stains/c1r1", "tilda-stains/c1r3")
ARTICLES_OF_A_KIND = 4


def drawn(kind: str, seed: int, frames: int = 3, width_px: int = 1_536) -> list[Image]:
    """Its weft is straight and square, but for a slight waviness."""
    rng = np.random.default_rng([KINDS.index(kind), seed])
    article = dataclasses.replace(random_article(rng, kind), skew_rad=0.0)
    cloths = (120 * draw_cloth(article, (256, width_px), rng) for _ in range(frames))
    return [np.clip(cloth + rng.normal(0, 2, cloth.shape), 0, 255).astype(np.uint8) for cloth in cloths]


def bent(image: Image, skew_percent: float, bow_percent: float) -> Image:
    """Each column moves down. What leaves the bottom comes in at the top."""
    rows, columns = np.meshgrid(
        *(np.arange(size, dtype=np.float32) for size in image.shape[:2]), indexing="ij"
    )
    across = 2 * columns / image.shape[1] - 1
    down_px = (skew_percent * across / 2 + bow_percent * (1 - across**2)) * image.shape[1] / 100
    moved = cv2.remap(
        image, columns, (rows - down_px) % len(image), cv2.INTER_CUBIC, borderMode=cv2.BORDER_WRAP
    )
    return np.asarray(moved, np.uint8)


def segments_of(frames: Iterable[Image], mount: Mount = MOUNT) -> list[Segment]:
    """The cloth fills each frame."""
    return [
        Segment(
            mount.name,
            0,
            index * FRAME_UM,
            (index + 1) * FRAME_UM,
            None,
            mount.across_um,
            mount.across_um + mount.um(frame.shape[1]),
            gauging=gauge(frame, 0, frame.shape[1], mount, None),
        )
        for index, frame in enumerate(frames)
    ]


def measured(segments: Sequence[Segment]) -> Measures:
    return measure(segments, measure_edges(segments), max(segment.to_um for segment in segments))


def misses(frames: Sequence[Image], *, is_straight: bool) -> list[list[float]]:
    """Of skew and bow, in percent of the width, for each reading. Real cloth's own are taken off."""
    own = measured(segments_of(frames))
    found = []
    for skew, bow in BENDS:
        now = measured(segments_of(bent(frame, skew, bow) for frame in frames))
        before = dict(own.skew_percent), dict(own.bow_percent)
        for (along_um, skew_now), (_, bow_now) in zip(now.skew_percent, now.bow_percent, strict=True):
            if is_straight:
                found.append([abs(skew_now - skew), abs(bow_now - bow)])
            elif along_um in before[0]:
                found.append(
                    [abs(skew_now - before[0][along_um] - skew), abs(bow_now - before[1][along_um] - bow)]
                )
    return found


def real_cloth(folder: Path) -> Iterable[list[Image]]:
    """Each image stands alone, since they are not of one roll."""
    for path in list_images(folder):
        grey = grey_of(read_image(path))
        try:
            yield [np.ascontiguousarray(grey[:, find_cloth(grey).edges.inner])]
        except UnfitFrameError:
            continue


def report(name: str, rolls: Iterable[list[Image]], *, is_straight: bool) -> None:
    by_roll = [misses(frames, is_straight=is_straight) for frames in rolls]
    found = [row for rows in by_roll for row in rows]
    (skew, bow), (worst_skew, worst_bow) = np.quantile(found or [[np.nan] * 2], [0.5, 1], axis=0)
    answered = f"{sum(map(bool, by_roll))} of {len(by_roll)}"
    print(f"| {name} | {answered} | {skew:.1f}, {worst_skew:.1f} | {bow:.1f}, {worst_bow:.1f} |")


def main() -> None:
    cv2.setNumThreads(1)
    print("| Cloth | Measured | Skew: median and worst miss | Bow |\n|---|---|---|---|")
    for name, kinds in (("drawn weaves and knits", KINDS[:-2]), ("drawn leather and felt", KINDS[-2:])):
        report(
            name,
            (drawn(kind, seed) for kind in kinds for seed in range(ARTICLES_OF_A_KIND)),
            is_straight=True,
        )
    for name in REAL if REAL_DATA.is_dir() else ():
        report(name, real_cloth(REAL_DATA / name / "clean"), is_straight=False)
    [frame] = drawn("plain", 0, 1, 4_096)
    started_s = time.thread_time()
    for _ in range(100):
        gauge(frame, 0, frame.shape[1], MOUNT, None)
    print(f"\nGauging one frame takes {10 * (time.thread_time() - started_s):.1f} ms of one core.")


if __name__ == "__main__":
    main()
