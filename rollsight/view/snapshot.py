"""Five files with one time stamp: the original, the overlay, the mask in colours and in numbers, and JSON."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from pathlib import Path

import cv2
import msgspec
import numpy as np

from protocol.errors import InputError
from rollsight.prediction import UNINSPECTED_INDEX
from rollsight.view.drawing import Style, draw
from rollsight.view.watcher import Sight


def save_snapshot(
    folder: Path, sight: Sight, classes: Sequence[str], style: Style, settings: Mapping[str, object]
) -> list[Path]:
    """All five or none, and never over another's. Hidden classes are left out of the two drawings only."""
    image, reading = sight.shot.image, sight.reading
    unjudged = UNINSPECTED_INDEX if reading.result.verdict == "uninspected" else 0
    pictures = {
        "original": image,
        "overlay": draw(image, reading, classes, style.model_copy(update={"mode": "overlay"})),
        "mask": draw(image, reading, classes, style.model_copy(update={"mode": "mask"})),
        "indexes": np.where(reading.mask, reading.mask, np.uint8(unjudged)),
    }
    about = {
        "picture": sight.shot.name,
        "judged_at": sight.judged_at,
        **msgspec.structs.asdict(reading.result),
        **settings,
        "classes": dict(enumerate(classes, 1)),
        "visible": [name for index, name in enumerate(classes, 1) if index not in style.hidden],
        "opacity": style.opacity,
    }
    contents = {f"{name}.png": cv2.imencode(".png", each)[1].tobytes() for name, each in pictures.items()}
    contents["result.json"] = msgspec.json.format(msgspec.json.encode(about))
    return _write_all(folder, datetime.now().strftime("%Y%m%d-%H%M%S-%f")[:-3], contents)


def _write_all(folder: Path, stamp: str, contents: Mapping[str, bytes]) -> list[Path]:
    written = []
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for name, content in contents.items():
            with (path := folder / f"{stamp}_{name}").open("xb") as file:
                written.append(path)
                file.write(content)
    except OSError as error:
        for path in written:
            path.unlink(missing_ok=True)
        raise InputError(f"Cannot write the snapshot to {folder}: {error.strerror}.") from error
    return written
