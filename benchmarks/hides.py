"""A whole hide's time and memory, and the flaws found and made up, on generated hides.

python -m benchmarks.hides
"""

import argparse
import re
import sys
import time
from collections import Counter
from pathlib import Path

import cv2
import msgspec
import numpy as np

from engines.arrays import Image
from engines.bundle import Engine
from engines.data.leather import CLASSES, MM_PER_PX, generated_hide
from engines.pieces.judge import Judged, PieceJudge
from engines.pieces.starters import leather_engine, with_starter_segmenter
from engines.references import prove
from engines.vision.tiling import within
from protocol.recipe import Sensitivity

FLAWS_A_HIDE, FLAWS_IN_THE_LARGE_HIDE = 10, 40


def _memory_mb(name: str) -> float:
    found = re.search(rf"{name}:\s*(\d+)", Path("/proc/self/status").read_text())
    assert found is not None
    return int(found[1]) / 1024


def cost(judge: PieceJudge, image: Image) -> str:
    # Linux starts the process's peak afresh.
    Path("/proc/self/clear_refs").write_text("5")
    before_mb, began_s = _memory_mb("VmRSS"), time.process_time()
    judgement = judge.judge(image).judgement
    cpu_s, more_mb = time.process_time() - began_s, _memory_mb("VmHWM") - before_mb
    assert judgement.hide is not None, judgement.uninspected_reason
    return (
        f"{cpu_s:.1f} CPU-s, {more_mb:.0f} MB beyond the picture, {len(judgement.hide.flaws)} flaws, "
        f"a record of {len(msgspec.msgpack.encode(judgement)) / 1000:.0f} kB"
    )


def tally(judged: Judged, mask: Image) -> Counter[str]:
    """A planted flaw is found if any mark covers a pixel of it. A mark that covers none is false."""
    count, planted = cv2.connectedComponents((mask > 0).view(np.uint8))
    found, named, false = set(), set(), 0
    for mark in judged.marks:
        labels, classes = (grid[within(mark.box)][mark.pixels] for grid in (planted, mask))
        found |= set(labels[labels > 0])
        named |= {
            label
            for label, index in zip(labels, classes, strict=True)
            if index and CLASSES[index - 1] == mark.flaw_class
        }
        false += not labels.any()
    hide = judged.judgement.hide
    return Counter(
        planted=count - 1,
        found=len(found),
        named=len(named),
        false=false,
        uninspected=judged.judgement.uninspected_reason is not None,
        planted_px=int(np.count_nonzero(mask)),
        marked_px=sum(mark.area_px for mark in judged.marks),
        leather_px=hide.area_px if hide else 0,
    )


def accuracy(total: Counter[str]) -> str:
    return (
        f"{total['found']} of {total['planted']} found, {total['named']} rightly named, "
        f"{total['marked_px'] / total['planted_px']:.1%} of their area; {total['false']} false in "
        f"{total['leather_px'] * MM_PER_PX**2 / 1e6:.1f} m²; {total['uninspected']} hides uninspected"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megapixels", type=float, default=40, help="of the large hide")
    parser.add_argument("--hides", type=int, default=40, help="of 1600 x 1200 px, every other one flawless")
    arguments = parser.parse_args()
    cv2.setNumThreads(1)
    engines = {"screened": leather_engine(), "segmenter alone": with_starter_segmenter(Engine.empty())}
    judges = {name: PieceJudge(prove(engine), Sensitivity(), MM_PER_PX) for name, engine in engines.items()}

    totals = {name: Counter[str]() for name in judges}
    for seed in range(arguments.hides):
        print(f"Hide {seed + 1} of {arguments.hides}", file=sys.stderr)
        image, mask = generated_hide(seed, flaws=0 if seed % 2 else FLAWS_A_HIDE)
        for name, judge in judges.items():
            totals[name].update(tally(judge.judge(image), mask))
    for name, total in totals.items():
        print(f"{name}: {accuracy(total)}")

    height_px = round((arguments.megapixels * 1e6 * 3 / 4) ** 0.5)
    image, _ = generated_hide(0, height_px * 4 // 3, height_px, FLAWS_IN_THE_LARGE_HIDE)
    for name, judge in judges.items():
        print(f"{name}, {image.shape[1]} x {height_px} px: {cost(judge, image)}")


if __name__ == "__main__":
    main()
