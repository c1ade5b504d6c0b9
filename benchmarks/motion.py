"""Length by the cloth's own motion, in H.264 videos panned across real images and a plain generated weave."""

import argparse
import tempfile
from collections.abc import Iterator
from pathlib import Path
from threading import Event

import av
import numpy as np

from benchmarks.commands import REAL_DATA
from benchmarks.rigs.cloth import Lens
from engines.arrays import Image
from engines.data.web import GeneratedWeb
from engines.vision.cloth import find_cloth
from engines.vision.images import list_images, read_image
from engines.vision.survey import grey_of
from node.mount import Mount
from node.sources.video import VideoSource

SHAPE = (192, 256)
UM_PER_PX = 250


def lengthwise(path: Path) -> Image:
    """Its cloth, turned so that the longer side runs along the roll."""
    grey = grey_of(read_image(path))
    cloth = grey[:, find_cloth(grey).edges.inner] if max(grey.shape) > 1_000 else grey
    turned = np.rot90(cloth) if cloth.shape[1] > cloth.shape[0] else cloth
    left_px = (turned.shape[1] - SHAPE[1]) // 2
    return np.ascontiguousarray(turned[:, left_px : left_px + SHAPE[1]])


def pan_px(length_px: int) -> list[float]:
    """It speeds up, stops, backs up, runs on, and drops one frame in 23."""
    knots = np.interp(
        np.arange(101), [0, 25, 35, 42, 50, 58, 70, 92, 100], [0, 1, 0, 0, -0.6, 0, 1.2, 1.2, 0]
    )
    frames = max(length_px // 15, 40)
    places = np.cumsum(np.interp(np.linspace(0, 100, frames), np.arange(101), knots))
    return [float(at) for index, at in enumerate(places * length_px / places[-1]) if index % 23 != 11]


def error_percent(cloth: Image, folder: Path) -> tuple[float, bool]:
    """Of the distance run, and whether any frame could not be placed."""
    run_px, lens = len(cloth) - SHAPE[0] - 2, Lens(cloth, Mount("", UM_PER_PX / 1000), SHAPE)
    with av.open(str(folder / "pan.mp4"), "w") as container:
        stream = container.add_stream("libx264", 25, {"crf": "20", "preset": "veryfast"})
        assert isinstance(stream, av.VideoStream)
        stream.codec_context.height, stream.codec_context.width = SHAPE
        for at_px in pan_px(run_px):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(lens.picture(at_px * UM_PER_PX), "gray")))
        container.mux(stream.encode())
    frames = list(VideoSource(folder / "pan.mp4").frames(Event()))
    found_px = sum(SHAPE[0] - frame.overlap_px for frame in frames) - SHAPE[0]
    return 100 * (found_px / run_px - 1), any(frame.doubt for frame in frames)


def materials(data: Path, most: int) -> Iterator[tuple[str, list[Image]]]:
    yield (
        "generated plain weave",
        [GeneratedWeb(seed, "plain", 320, 2000).frame(0)[0][:, 32:288] for seed in range(most)],
    )
    for folder in sorted(
        [*data.glob("aitex/*/clean"), *data.glob("tilda-stains/*/clean"), *data.glob("mill/clean")]
    ):
        yield str(folder.parent.relative_to(data)), [lengthwise(path) for path in list_images(folder)[:most]]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--images", type=int, default=5, help="Of each material.")
    arguments = parser.parse_args()
    print("| Material | Videos | Worst error in length | With unplaced frames |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        for name, cloths in materials(REAL_DATA, arguments.images):
            errors, doubted = zip(*(error_percent(cloth, Path(folder)) for cloth in cloths), strict=True)
            print(f"| {name} | {len(errors)} | {max(errors, key=abs):+.2f}% | {sum(doubted)} |", flush=True)


if __name__ == "__main__":
    main()
