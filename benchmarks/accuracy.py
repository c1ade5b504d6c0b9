"""Flaws found and false alarms on real cloth: python -m benchmarks.accuracy"""

import tempfile
import time
from collections import Counter
from pathlib import Path

import cv2
import numpy as np

from benchmarks.commands import inspect, predict, real_data, rollsight
from engines.arrays import Array
from engines.vision.images import list_images, read_image
from engines.vision.survey import grey_of

# (false alarms per 100 m², percent of clean cloth that gets a second look)
SETTINGS = ((200, 0.03), (50, 0.03), (1, 0), (1, 0.03), (1, 0.5), (1, 5), (1, 100))
NEAR_PX = 16
# A box is a miss if it is longer or wider than the flaw's own by more than this.
LARGEST_EXCESS_PX = 96
TILE_PX = 256
# Only the tile protocol is told where the cloth starts.
CLOTH_STARTS_PX = {"00": 1380, "01": 640, "02": 480, "03": 1200, "04": 660, "05": 380, "06": 900}
KINDS = {
    "002": "broken end", "006": "broken yarn", "010": "broken pick", "016": "weft curling",
    "019": "fuzzy ball", "022": "cut selvedge", "023": "crease", "025": "warp ball", "027": "knots",
    "029": "contamination", "030": "nep", "036": "weft crack",
}  # fmt: skip


def flaw_masks(fabric: Path) -> dict[Path, Array]:
    masks = {}
    for strip in list_images(fabric / "defective"):
        parts = [grey_of(read_image(path)) > 0 for path in (fabric / "masks").glob(f"{strip.stem}_mask*")]
        if np.any(parts):
            masks[strip] = np.any(parts, axis=0)
    return masks


def is_found(mask: Array, boxes: list[list[int]]) -> bool:
    _, _, width, height = cv2.boundingRect(mask.view(np.uint8))
    return any(
        mask[max(0, y0 - NEAR_PX) : y1 + NEAR_PX, max(0, x0 - NEAR_PX) : x1 + NEAR_PX].any()
        and max(x1 - x0 - width, y1 - y0 - height) <= LARGEST_EXCESS_PX
        for x0, y0, x1, y1 in boxes
    )


def strips(engines: dict[Path, Path], false_alarms: float, second_look: float) -> None:
    options = ("--false-alarms", false_alarms, "--second-look", second_look)
    found, flaws, alarms, verdicts, seconds, mpx = Counter[str](), Counter[str](), [], [], 0.0, 0.0
    for fabric, engine in engines.items():
        sightings = [
            one
            for defect in inspect(fabric / "defective", engine, *options)["defects"]
            for one in defect["sightings"]
        ]
        for strip, mask in flaw_masks(fabric).items():
            hit = is_found(mask, [one["box"] for one in sightings if one["frame"] == strip.name])
            for key in ("all", fabric.name, KINDS[strip.name.split("_")[1]]):
                found[key] += hit
                flaws[key] += 1
        clean = inspect(fabric / "clean", engine, *options)
        alarms.append(len(clean["defects"]))
        verdicts.append(clean["grade"]["verdict"])
        seconds, mpx = seconds + clean["seconds"], mpx + clean["megapixels"]
    print(*options, f"| false alarms {alarms}, clean rolls {verdicts}, {mpx / seconds:.1f} Mpx/s")
    print("  ", ", ".join(f"{key} {found[key]}/{flaws[key]}" for key in sorted(flaws)), flush=True)


def beaten_shares(engine: Path, clean: Path, flawed: Path, second_look: float) -> list[float]:
    """For each flawed image, the share of clean ones that score lower. One not judged counts against us."""
    good, bad = (
        np.array(
            [
                worst if line["score"] is None else line["score"]
                for line in predict(engine, folder, "--second-look", second_look)
            ]
        )
        for folder, worst in ((clean, np.inf), (flawed, -np.inf))
    )
    return [float(((good < score).mean() + (good <= score).mean()) / 2) for score in bad]


def cut_tiles(fabric: Path, out: Path) -> None:
    """Every whole tile of clean cloth, and for each flaw the tile that holds most of it."""
    start_px = CLOTH_STARTS_PX[fabric.name]
    for part in ("clean", "defective"):
        (out / part).mkdir(parents=True)
    for path in list_images(fabric / "clean"):
        strip = read_image(path)
        for x in range(strip.shape[1] - TILE_PX, start_px - 1, -TILE_PX):
            cv2.imwrite(str(out / "clean" / f"{path.stem}_{x}.png"), strip[:, x : x + TILE_PX])
    for path, mask in flaw_masks(fabric).items():
        cover = np.convolve(mask.sum(0), np.hanning(TILE_PX) + 0.1, "valid")
        cover[:start_px] = 0
        if cover.any():
            x = int(cover.argmax())
            cv2.imwrite(str(out / "defective" / path.name), read_image(path)[:, x : x + TILE_PX])


def auroc(title: str, engines: dict[Path, Path]) -> None:
    for second_look in (0.03, 100):
        shares = {
            folder.name: beaten_shares(engine, folder / "clean", folder / "defective", second_look)
            for folder, engine in engines.items()
        }
        each = ", ".join(f"{name} {np.mean(values):.3f}" for name, values in shares.items())
        pooled = np.concatenate(list(shares.values())).mean()
        print(f"{title}, --second-look {second_look}: AUROC {pooled:.3f} ({each})", flush=True)


def learn_each(articles: Path, scratch: Path) -> dict[Path, Path]:
    engines = {article: scratch / f"{article.name}.engine" for article in sorted(articles.iterdir())}
    for article, engine in engines.items():
        started_s = time.perf_counter()
        rollsight("learn", article / "learn", "--out", engine)
        print(f"Learned {article.name} in {time.perf_counter() - started_s:.0f} s", flush=True)
    return engines


def main(scratch: Path) -> None:
    engines = learn_each(real_data() / "aitex", scratch)
    for setting in SETTINGS:
        strips(engines, *setting)
    for fabric in engines:
        cut_tiles(fabric, scratch / fabric.name)
    auroc("AITEX tiles", {scratch / fabric.name: engine for fabric, engine in engines.items()})
    auroc("TILDA stains", learn_each(real_data() / "tilda-stains", scratch))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
