"""Does retraining rid an engine of a dismissed kind of mark, and keep its flaws?

    python -m benchmarks.retraining [--dismissed N] [--second-look] plain:7 twill:3 aitex:02

Each case is a generated weave and its seed, or an AITEX fabric. Chalk rings are the harmless mark. An engine
learns from the JPEG photos that a node would have sent, and is scored on whole frames that it never saw.
"""

import os
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import cycle, islice
from pathlib import Path

import numpy as np
import typer

from engines.arrays import Image
from engines.bundle import Engine
from engines.data import chalk
from engines.data.labelled import read_labelled
from engines.data.web import GeneratedWeb
from engines.learn import Reviewed, learn
from engines.predict import Predictor
from engines.vision.images import decode_image, list_images, read_image
from engines.vision.light import to_levels
from engines.vision.survey import grey_of
from hub.jobs.labels import on_photo
from node.photos import as_jpeg, photo_box
from protocol.geometry import PixelBox

MM_PER_PX = 0.25
NEAR_PX = 16


@dataclass(frozen=True)
class Case:
    good: list[Image]
    reviewed: list[Reviewed]
    unseen: list[Reviewed]


def generated(weave: str, seed: int) -> Case:
    def frames(indexes: range, flaws: float = 0, marks: float = 0) -> list[Reviewed]:
        web = GeneratedWeb(seed, weave, 1024, 256, flaws, marks_per_frame=marks)
        drawn = ((index, *web.frame(index)) for index in indexes)
        return [
            Reviewed("", image, tuple(flaw.box for flaw in planted), tuple(web.marks(index)))
            for index, image, planted in drawn
        ]

    return Case(
        [frame.image for frame in frames(range(10_000, 10_800, 50))],
        frames(range(100), marks=1) + frames(range(100, 120), flaws=1, marks=1),
        frames(range(200, 300), marks=1) + frames(range(300, 500), flaws=1) + frames(range(500, 600)),
    )


def aitex(fabric: str) -> Case:
    folder, rng = (
        Path(os.environ.get("ROLLSIGHT_DATA", "../shared/data")) / "aitex" / fabric,
        np.random.default_rng(0),
    )
    good, clean = ([read_image(path) for path in list_images(folder / part)] for part in ("learn", "clean"))

    def chalked(image: Image) -> Reviewed:
        cloth = grey_of(image).astype(np.float32)
        # The left of a strip is the machine.
        boxes = [box.moved(2048, 0) for box in chalk.places((len(cloth), 2048), 3, rng)]
        for box in boxes:
            chalk.draw_ring(cloth, box, rng)
        return Reviewed("", to_levels(cloth), harmless=tuple(boxes))

    flawed = []
    for labelled in read_labelled([folder]).images:
        image = read_image(labelled.path)
        if boxes := labelled.located(*image.shape[:2])[1].astype(int).tolist():
            flawed.append(Reviewed("", image, tuple(PixelBox(*box) for box in boxes)))
    return Case(
        good,
        [chalked(image) for image in islice(cycle(good), 30)] + flawed[::3],
        [*(chalked(image) for image in clean * 3), *flawed[1::3], *flawed[2::3]]
        + [Reviewed("", image) for image in clean],
    )


def photos(engine: Engine, frames: Sequence[Reviewed]) -> Iterator[Reviewed]:
    """What a node would send, with each box in it confirmed if it is near a flaw, and otherwise dismissed."""
    predictor = Predictor(engine)
    for frame in frames:
        found = [defect.box for defect in predictor.predict(frame.image).defects]
        flaws = [box for box in found if any(box.is_near(flaw, NEAR_PX) for flaw in frame.flaws)]
        for box in found:
            shown = photo_box(frame.image.shape, box)
            photo = decode_image(as_jpeg(frame.image[shown.y0 : shown.y1, shown.x0 : shown.x1]), "", 10**7)
            scale = photo.shape[1] / shown.width
            confirmed, dismissed = (
                tuple(filter(None, (on_photo(each, shown, scale) for each in boxes)))
                for boxes in (flaws, [each for each in found if each not in flaws])
            )
            if scale == 1 and (box in flaws or not confirmed):
                yield Reviewed("", photo, confirmed, dismissed)


def tally(engine: Engine, frames: Sequence[Reviewed]) -> str:
    predictor, marks, flaws, others = Predictor(engine), [], [], 0
    for frame in frames:
        found = [defect.box for defect in predictor.predict(frame.image).defects]
        marks += [any(box.is_near(each, NEAR_PX) for each in found) for box in frame.harmless]
        flaws += [any(box.is_near(each, NEAR_PX) for each in found) for box in frame.flaws]
        others += 0 if frame.flaws or frame.harmless else len(found)
    return (
        f"marks flagged {sum(marks)}/{len(marks)}, flaws found {sum(flaws)}/{len(flaws)}, on clean {others}"
    )


def main(cases: list[str], dismissed: int = 20, second_look: bool = False) -> None:
    for name in cases:
        kind, number = name.split(":")
        case = aitex(number) if kind == "aitex" else generated(kind, int(number))
        good = [("", image) for image in case.good]
        parent = learn(good, MM_PER_PX, second_look=second_look).engine
        print(f"{name} before: {tally(parent, case.unseen)}", flush=True)
        sent = list(photos(parent, case.reviewed))
        reviewed = [each for each in sent if not each.flaws][:dismissed] + [
            each for each in sent if each.flaws
        ]
        began_s = time.process_time()
        child = learn(good, MM_PER_PX, second_look=second_look, into=parent, reviewed=reviewed).engine
        cost = f"{len(reviewed)} photos, {time.process_time() - began_s:.0f} CPU-s"
        print(f"{name} after:  {tally(child, case.unseen)} ({cost})", flush=True)


if __name__ == "__main__":
    typer.run(main)
