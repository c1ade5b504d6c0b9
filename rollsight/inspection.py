"""Wires `rollsight inspect` for cloth: files or a camera in, and a summary, JSON or a report out."""

import json
import sys
import tempfile
from pathlib import Path

from engines.bundle import Engine
from engines.references import prove
from engines.runtimes.cpu import CPU
from engines.runtimes.device import Device
from engines.vision.cascade import SecondStage
from hub.reports.text import describe_defects, describe_grade
from node.standalone import InspectedRoll, inspect_roll
from protocol.errors import InputError
from protocol.recipe import Recipe, Sensitivity
from protocol.roll.profile import Profile
from protocol.roll.summary import RollSummary, summarise, summary_json
from rollsight.self_taught import learn_from_source
from rollsight.subjects import Subject


def run_inspection(
    subject: Subject,
    engine: Engine | None,
    article: str,
    sensitivity: Sensitivity,
    profile: Profile,
    out: Path | None,
    device: Device,
    *,
    as_json: bool,
) -> None:
    source, mm_per_px = subject.source, subject.mm_per_px
    if out is not None:
        check_can_write(out)
    if engine is None:
        engine = learn_from_source(
            subject.sample(), source.shape, mm_per_px, second_look=sensitivity.second_look_percent > 0
        )
    engine = prove(engine.on(device))
    if device is not CPU:
        # A GPU's plans take longer to build than a region may wait for its answer.
        SecondStage(engine).load()
    recipe = Recipe(article, 1, engine.id, sensitivity, profile)
    with tempfile.TemporaryDirectory(prefix="rollsight-photos-") as folder:
        photos = Path(folder)
        roll = inspect_roll(source, engine, recipe, mm_per_px, photos if out else None, _show_length)
        show_progress("")
        subject.check_was_seen()
        summary = summarise(roll.started, roll.ended, roll.segments)
        if out is not None:
            from hub.reports.folder import write_report

            page = write_report(out, summary, roll.started.number, lambda name: (photos / name).read_bytes())
            print(f"The roll's map is in {page}", file=sys.stderr)
    if as_json:
        effort = {
            "frames": roll.frames,
            "megapixels": round(roll.megapixels, 3),
            "seconds": round(roll.seconds, 4),
            "device": engine.device.name,
        }
        print(json.dumps(effort | summary_json(summary)))
    else:
        print(*_in_words(roll, summary, engine.device), sep="\n")


def check_can_write(out: Path) -> None:
    """Better to hear of it now than after a long roll."""
    try:
        out.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=out).close()
    except OSError as error:
        raise InputError(f"Cannot write the report to {out}: {error.strerror}.") from error


def show_progress(progress: str) -> None:
    """On a terminal, one line that overwrites itself."""
    if sys.stderr.isatty():
        print(f"\r\x1b[K{progress}", end="", file=sys.stderr, flush=True)


def _show_length(metres: float) -> None:
    show_progress(f"{metres:.1f} m")


def _in_words(roll: InspectedRoll, summary: RollSummary, device: Device) -> list[str]:
    scale = roll.started.recipe.profile.scale
    width = f" by {scale.across(summary.width_um)}" if summary.width_um else ""
    return [
        f"{roll.started.number}: {scale.along(summary.length_um)}{width}",
        f"Length: {summary.length_from}",
        f"Frames: {roll.frames} in {roll.seconds:.1f} s, at {roll.megapixels / roll.seconds:.0f} Mpx/s",
        f"Device: {device.name}",
        f"Defects: {len(summary.defects)}",
        *describe_defects(summary.defects, summary.grade, scale),
        f"Uninspected stretches: {len(summary.uninspected)}",
        *(
            f"{scale.along(stretch.from_um):>11} to {scale.along(stretch.to_um)}  {stretch.description}"
            for stretch in summary.uninspected
        ),
        *describe_grade(summary.grade, scale),
    ]
