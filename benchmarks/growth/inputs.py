"""Generated inputs of any size, as files. A long folder links to a few dozen pictures over and over."""

import math
import random
from collections.abc import Callable, Sequence
from functools import wraps
from itertools import cycle
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from openpyxl import Workbook

from benchmarks import storage
from benchmarks.commands import rollsight
from engines.arrays import Image
from engines.bundle import Engine
from engines.data import flaws, leather, zippers
from engines.data.masked import MaskedImage, write_masked
from engines.data.web import GeneratedWeb
from engines.models.detector.infer import with_starter_detector
from engines.optics.target import target_image
from engines.pieces.starters import leather_engine, with_starter_segmenter, zipper_engine
from engines.references import with_references
from hub.office import Office
from hub.reports.defect_list import as_csv
from hub.settings import HubSettings

MM_PER_PX = 0.25
WIDTH_PX, ROWS_PX = 2048, 256
DISTINCT_PICTURES = 40
RECORDS_A_PHOTO = 10
_PLAIN_FLAW_STRENGTH = 2.5


def _made_once(suffix: str = "") -> Callable[[Callable[..., None]], Callable[..., Path]]:
    """Turns a method that writes to a path into one that gives the path."""

    def decorate(write: Callable[..., None]) -> Callable[..., Path]:
        @wraps(write)
        def path_of(inputs: "Inputs", *sizes: object) -> Path:
            path = inputs.folder / f"{'-'.join([write.__name__, *map(str, sizes)])}{suffix}"
            if not path.exists():
                write(inputs, path, *sizes)
            return path

        return path_of

    return decorate


def _repeated(folder: Path, count: int, draw: Callable[[int], Image], distinct: int) -> None:
    folder.mkdir(parents=True)
    for number in range(count):
        path = folder / f"{number}.jpg"
        if number < distinct:
            cv2.imwrite(str(path), draw(number))
        else:
            path.hardlink_to(folder / f"{number % distinct}.jpg")


def _shape_of(megapixels: float) -> tuple[int, int]:
    """Rows and columns, three to four."""
    rows = round(math.sqrt(megapixels * 1e6 * 3 / 4))
    return rows, rows * 4 // 3


def _mirrored(tile: Image, megapixels: float) -> Image:
    rows, columns = _shape_of(megapixels)
    more = [(0, max(0, rows - tile.shape[0])), (0, max(0, columns - tile.shape[1])), (0, 0)]
    return np.pad(tile, more[: tile.ndim], "symmetric")[:rows, :columns]


class Inputs:
    def __init__(self, folder: Path, seed: int) -> None:
        self.folder, self._seed = folder, seed

    def _web(self, rows_px: int, flaws_per_frame: float, width_px: int = WIDTH_PX) -> GeneratedWeb:
        return GeneratedWeb(
            self._seed, "plain", width_px, rows_px, flaws_per_frame, flaw_strength=_PLAIN_FLAW_STRENGTH
        )

    @_made_once()
    def flawless(self, path: Path, count: int) -> None:
        web = self._web(ROWS_PX, 0)
        _repeated(path, count, lambda number: web.frame(1_000 + number)[0], DISTINCT_PICTURES)

    @_made_once()
    def frames(self, path: Path, count: int, flaws_per_frame: float = 0.05) -> None:
        web = self._web(ROWS_PX, flaws_per_frame)
        _repeated(path, count, lambda number: web.frame(number)[0], DISTINCT_PICTURES)

    @_made_once()
    def tall_frames(self, path: Path, count: int, rows_px: int) -> None:
        web = self._web(rows_px, rows_px / 5_000)
        _repeated(path, count, lambda number: web.frame(number)[0], 3)

    @_made_once(".jpg")
    def cloth_photo(self, path: Path, megapixels: float) -> None:
        """With about two flaws in a megapixel."""
        cv2.imwrite(str(path), _mirrored(self._web(1024, 4).frame(0)[0][:, 200:-200], megapixels))

    @_made_once(".jpg")
    def leather_photo(self, path: Path, megapixels: float) -> None:
        cv2.imwrite(str(path), _mirrored(leather.leather_swatch(self._seed, 640, 4)[0], megapixels))

    @_made_once()
    def hides(self, path: Path, count: int, megapixels: float = 2) -> None:
        rows, columns = _shape_of(megapixels)
        marks = math.ceil(3 * megapixels)
        _repeated(path, count, lambda n: leather.generated_hide(self._seed + n, columns, rows, marks)[0], 3)

    @_made_once()
    def zippers(self, path: Path, count: int, flaw: str | None = None) -> None:
        self._zippers(path, count, flaw)

    @_made_once()
    def zipper_classes(self, path: Path, count: int) -> None:
        for flaw in (None, *zippers.FLAWS):
            self._zippers(path / (flaw or "good"), count // (1 + len(zippers.FLAWS)), flaw)

    def _zippers(self, path: Path, count: int, flaw: str | None) -> None:
        _repeated(path, count, lambda n: zippers.generated_zipper(self._seed + n, flaw), DISTINCT_PICTURES)

    @_made_once()
    def boxed(self, path: Path, count: int) -> None:
        """A YOLO folder."""
        web = self._web(ROWS_PX, 1.5, 512)
        drawn = [web.frame(number) for number in range(min(count, DISTINCT_PICTURES))]
        _repeated(path, count, lambda number: drawn[number][0], len(drawn))
        (path / "classes.txt").write_text("\n".join(flaws.CLASSES))
        for number, (image, planted) in zip(range(count), cycle(drawn)):
            with (path / f"{number}.txt").open("w") as labels:
                for flaw in planted:
                    start, end = np.reshape(flaw.box, (2, 2)) / image.shape[::-1]
                    print(flaws.CLASSES.index(flaw.flaw_class), *(start + end) / 2, *end - start, file=labels)

    @_made_once()
    def masked(self, path: Path, count: int) -> None:
        drawn = [leather.leather_swatch(self._seed + n, flaws=2) for n in range(DISTINCT_PICTURES)]
        pairs = (MaskedImage(str(number), *pair) for number, pair in zip(range(count), cycle(drawn)))
        write_masked(path, leather.CLASSES, pairs)

    @_made_once(".png")
    def target_photo(self, path: Path, megapixels: float) -> None:
        rows, columns = _shape_of(megapixels)
        sheet = np.pad(target_image(18, 90), 90, constant_values=255) // 4 * 3 + 30
        corners = np.array([(0, 0), (1, 0), (1, 1), (0, 1)], np.float32)
        seen = corners * np.float32(0.9) + np.random.default_rng(self._seed).uniform(0.045, 0.055, (4, 2))
        view = cv2.getPerspectiveTransform(
            corners * np.array(sheet.shape[::-1], np.float32),
            (seen * (columns, columns * sheet.shape[0] / sheet.shape[1])).astype(np.float32),
        )
        cv2.imwrite(str(path), cv2.warpPerspective(sheet, view, (columns, rows), borderValue=[220]))

    @_made_once(".jpg")
    def card_photo(self, path: Path, megapixels: float) -> None:
        light = np.random.default_rng(self._seed).integers(180, 200, (2, 2, 3), np.uint8)
        cv2.imwrite(str(path), cv2.resize(light, _shape_of(megapixels)[::-1]))

    @_made_once(".csv")
    def defects_csv(self, path: Path, count: int) -> None:
        path.write_text(as_csv(self._defects(count)), encoding="utf-8")

    @_made_once(".xlsx")
    def defects_xlsx(self, path: Path, count: int) -> None:
        workbook = Workbook(write_only=True)
        sheet = workbook.create_sheet()
        for row in self._defects(count):
            sheet.append(row)
        workbook.save(path)

    def _defects(self, count: int) -> list[Sequence[Any]]:
        """One a metre."""
        rng = random.Random(self._seed)
        rows = (
            (rng.choice(flaws.CLASSES), round(rng.uniform(0, count), 2), rng.randrange(1, 300))
            for _ in range(count)
        )
        return [("class", "along_m", "length_mm"), *rows]

    @_made_once(".toml")
    def hub(self, path: Path, records: int) -> None:
        with Office.open(HubSettings(path.with_suffix(""))) as office:
            storage.fill(office, records, records // RECORDS_A_PHOTO)
            office.add_user("bench", "a password for the benchmark")
        path.write_text(f'folder = "{path.stem}"')

    @_made_once(".tar")
    def backup(self, path: Path, records: int) -> None:
        rollsight("hub", "backup", path, "--config", self.hub(records))

    @_made_once(".engine")
    def cloth_engine(self, path: Path) -> None:
        rollsight("learn", self.flawless(10), "--out", path, "--mm-per-px", MM_PER_PX)

    @_made_once(".engine")
    def starter(self, path: Path, kind: str) -> None:
        makers: dict[str, Callable[[], Engine]] = {
            "detector": lambda: with_references(with_starter_detector(Engine.empty())),
            "segmenter": lambda: with_starter_segmenter(Engine.empty()),
            "leather": leather_engine,
            "zipper": zipper_engine,
        }
        makers[kind]().save(path)
