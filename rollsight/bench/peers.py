"""What each peer does to a frame. None pays for overlapping tiles, merging boxes or storing a result."""

import itertools
import math
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from pathlib import Path

import cv2
import numpy as np

from engines.arrays import Array, Image
from engines.cores import usable_cores
from engines.runtimes.onnx_runtime import Session
from engines.vision.images import read_image
from engines.vision.survey import grey_of
from rollsight.bench.material import Form, Material
from rollsight.bench.peer_graphs import AUTOENCODER, PADIM, TILE_PX, YOLO

# YOLOv5's own size, and as fast a pixel as any here.
_YOLO_TILE_PX = 640

Load = Callable[[], Image]
# Does one piece of work, and says how many pixels that was.
Job = Callable[[], int]


@cache
def loads(material: Material, form: Form) -> list[Load]:
    if form is Form.MEMORY:
        return [partial(np.asarray, np.load(path)) for path in material.files(form)]
    return [partial(read_image, path) for path in material.files(form)]


@cache
def _session(path: Path, threads: int) -> Session:
    return Session(path.read_bytes(), threads=threads)


def _tiles(image: Image, side_px: int) -> Iterator[Image]:
    for top, left in itertools.product(*(range(0, size, side_px) for size in image.shape[:2])):
        yield image[top : top + side_px, left : left + side_px]


def _tensor(tile: Image, channels: int, multiple_px: int = 32) -> Array:
    below, beside = (-size % multiple_px for size in tile.shape[:2])
    padded = cv2.copyMakeBorder(
        grey_of(tile) if channels == 1 else tile, 0, below, 0, beside, cv2.BORDER_CONSTANT
    )
    planes = cv2.dnn.blobFromImage(padded, 1 / 255)
    return planes.repeat(channels // planes.shape[1], 1)


def _mpx_per_s(jobs: Sequence[Job], threads: int, seconds: float) -> float:
    """Each thread takes whole jobs until the time is up, and their rates are added."""
    waiting = itertools.cycle(jobs)

    def rate(_: int) -> float:
        pixels, started_s = 0, time.perf_counter()
        while (spent_s := time.perf_counter() - started_s) < seconds or not pixels:
            pixels += next(waiting)()
        return pixels / 1e6 / spent_s

    cv2.setNumThreads(1)
    with ThreadPoolExecutor(threads) as pool:
        return sum(pool.map(rate, range(threads)))


def _on_every_frame(
    work: Callable[[Image], object], frames: Sequence[Load], threads: int, seconds: float
) -> float:
    def job(load: Load) -> int:
        image = load()
        work(image)
        return math.prod(image.shape[:2])

    return _mpx_per_s([partial(job, load) for load in frames], threads, seconds)


def yolo(graphs: Path, threaded: bool, material: Material, form: Form, seconds: float) -> float:
    """Threaded, each core decodes and detects its own frames. Else the cores share one frame at a time."""
    cores = usable_cores()
    session = _session(graphs / YOLO, 1 if threaded else cores)

    def detect(image: Image) -> None:
        for tile in _tiles(image, _YOLO_TILE_PX):
            session(_tensor(tile, 3))

    return _on_every_frame(detect, loads(material, form), cores if threaded else 1, seconds)


def paper_cascade(graphs: Path, material: Material, form: Form, seconds: float) -> float:
    """The autoencoder on every tile, and YOLOv5n on every second one."""
    autoencoder, detector = (_session(graphs / name, 1) for name in (AUTOENCODER, YOLO))
    is_forwarded = itertools.cycle((True, False))

    def cascade(image: Image) -> None:
        for tile in _tiles(image, TILE_PX):
            autoencoder(_tensor(tile, 1))
            if next(is_forwarded):
                detector(_tensor(tile, 3))

    return _on_every_frame(cascade, loads(material, form), usable_cores(), seconds)


def padim(graphs: Path, material: Material, form: Form, seconds: float) -> float:
    session = _session(graphs / PADIM, 1)

    def score(image: Image) -> None:
        for tile in _tiles(image, TILE_PX):
            session(_tensor(tile, 3, TILE_PX))

    return _on_every_frame(score, loads(material, form), usable_cores(), seconds)


def _read_with_opencv(path: Path) -> Image:
    return np.asarray(cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_ANYCOLOR), np.uint8)


def decoder(material: Material, form: Form, seconds: float) -> float:
    """The faster of rollsight's reader and OpenCV's."""
    with_opencv = [partial(_read_with_opencv, path) for path in material.files(form)]
    return max(
        _on_every_frame(lambda _: None, frames, usable_cores(), seconds / 2)
        for frames in (loads(material, form), with_opencv)
    )
