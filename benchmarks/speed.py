"""`inspect` beside an untrained YOLOv5n on every pixel of the same files: python -m benchmarks.speed"""

import itertools
import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cv2
import numpy as np

from benchmarks.commands import real_data, rollsight
from engines.cores import usable_cores
from engines.models.detector.yolov5 import untrained_graph
from engines.runtimes.onnx_runtime import Session
from engines.vision.images import list_images, read_image

STRIPS, SHORT_STRIPS, PEER_STRIPS, ROUNDS = 3000, 300, 100, 2
ONE_FLAWED_IN = 20
# The peak that a parent is told of includes its own size at the fork.
WITH_PEAK_MEMORY = (
    "import atexit, sys; atexit.register(lambda: sys.stderr.write(open('/proc/self/status').read())); "
    "from rollsight.cli import main; main()"
)


def lay_roll(fabric: Path, folder: Path, count: int) -> list[Path]:
    clean = itertools.cycle(list_images(fabric / "clean") + list_images(fabric / "learn"))
    flawed = itertools.cycle(list_images(fabric / "defective"))
    folder.mkdir()
    for index in range(count):
        (folder / f"{index}.png").symlink_to(next(clean if index % ONE_FLAWED_IN else flawed).resolve())
    return list_images(folder)


def ours(roll: Path, engine: Path) -> tuple[float, float]:
    """Mpx/s of the whole command, start-up included, and its peak memory in MB."""
    arguments = ["inspect", str(roll), "--engine", str(engine), "--mm-per-px", "0.25", "--json"]
    started_s = time.perf_counter()
    done = subprocess.run(
        [sys.executable, "-c", WITH_PEAK_MEMORY, *arguments], capture_output=True, check=True
    )
    result, peak_kb = json.loads(done.stdout), int(done.stderr.split(b"VmHWM:")[1].split()[0])
    assert not result["uninspected"], result["uninspected"]
    return result["megapixels"] / (time.perf_counter() - started_s), peak_kb / 1000


def threaded_rate(work: Callable[[Path], int], files: Sequence[Path]) -> float:
    started_s = time.perf_counter()
    with ThreadPoolExecutor(usable_cores()) as pool:
        return sum(pool.map(work, files)) / 1e6 / (time.perf_counter() - started_s)


def main(scratch: Path) -> None:
    cv2.setNumThreads(1)
    yolo = Session(untrained_graph())

    def detect(path: Path) -> int:
        grey = read_image(path)
        yolo(np.repeat(grey[None, None] / np.float32(255), 3, axis=1))
        return grey.size

    for fabric in sorted((real_data() / "aitex").iterdir()):
        engine, roll, short = (scratch / f"{fabric.name}{end}" for end in (".engine", "-roll", "-short"))
        rollsight("learn", fabric / "learn", "--out", engine)
        files = lay_roll(fabric, roll, STRIPS)
        lay_roll(fabric, short, SHORT_STRIPS)
        rounds = [(*ours(roll, engine), threaded_rate(detect, files[:PEER_STRIPS])) for _ in range(ROUNDS)]
        rate, peak_mb, peer_rate = (statistics.median(column) for column in zip(*rounds, strict=True))
        ratios = sorted(round(one / peer, 1) for one, _, peer in rounds)
        decoding = threaded_rate(lambda path: read_image(path).size, files[:SHORT_STRIPS])
        print(
            f"{fabric.name}: {rate:.0f} Mpx/s, YOLOv5n {peer_rate:.1f}, ratios {ratios}, "
            f"decoding {decoding:.0f}; "
            f"{peak_mb:.0f} MB for {STRIPS} strips, {ours(short, engine)[1]:.0f} MB for {SHORT_STRIPS}",
            flush=True,
        )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
