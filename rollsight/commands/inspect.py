"""`rollsight inspect`: one roll or lot, with no hub."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from engines.runtimes.choice import open_device
from protocol.errors import InputError
from protocol.recipe import Sensitivity
from rollsight.commands.options import (
    DEFAULT,
    MM_PER_PX,
    DeviceOption,
    FalseAlarms,
    SecondLookPercent,
    SmallestFlawMm,
    TensorRtPython,
    a_number,
)


def inspect(
    source: Annotated[
        str,
        typer.Argument(metavar="SOURCE", help="A folder of images, an image, a video, a tape or a camera."),
    ],
    mm_per_px: Annotated[float | None, MM_PER_PX] = None,
    engine: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Without one, it learns from the source itself.")
    ] = None,
    false_alarms: FalseAlarms = DEFAULT.false_alarms_per_100_m2,
    second_look: SecondLookPercent = DEFAULT.second_look_percent,
    smallest_flaw_mm: SmallestFlawMm = DEFAULT.smallest_flaw_mm,
    profile: Annotated[Path | None, typer.Option(metavar="FILE", help="The buyer's grading rules.")] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Write maps, JSON, CSV, SVG and DXF here.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the result as JSON.")] = False,
    m_per_min: Annotated[
        float | None,
        typer.Option(
            min=0.001,
            max=1_000,
            callback=a_number,
            help="A camera's set speed, if its frames do not overlap.",
        ),
    ] = None,
    metres: Annotated[
        float | None,
        typer.Option(min=0.001, callback=a_number, help="A camera's roll ends after this, or at Ctrl-C."),
    ] = None,
    runs_down: Annotated[
        bool, typer.Option("--runs-down", help="Cloth runs down a camera's picture.")
    ] = False,
    arrive: Annotated[
        Literal["frame", "view", "scan"] | None,
        typer.Option(
            help="A piece is each frame (the default for a folder), whatever passes through the view (for a "
            "video or camera), or what is scanned between two stretches of bare belt."
        ),
    ] = None,
    pieces: Annotated[int | None, typer.Option(min=1, max=10**9, help="The lot ends after so many.")] = None,
    device: DeviceOption = "cpu",
    tensorrt_python: TensorRtPython = None,
) -> None:
    """Inspects and grades one roll of cloth, or one lot of hides or zippers. The engine says which.

    Example: rollsight inspect frames/ --engine poplin.engine --mm-per-px 0.25 --out report/
    """
    from engines.bundle import Engine
    from engines.pieces import material_of
    from protocol.roll.profile import Profile, load_profile

    sensitivity = Sensitivity(false_alarms, smallest_flaw_mm, second_look)
    rules = load_profile(profile) if profile else Profile()
    loaded, article = (Engine.load(engine), engine.stem) if engine else (None, "self-taught")
    if loaded and material_of(loaded.manifest) != "cloth":
        from node.mount import Mount
        from rollsight.lot_inspection import open_lot, pixel_size_mm, run_lot_inspection

        if metres:
            raise InputError("--metres is for cloth. A lot ends after --pieces.")
        mount = Mount("camera", pixel_size_mm(loaded, mm_per_px), rows_reversed=runs_down)
        lot = open_lot(source, arrive, mount, m_per_min, pieces)
        with open_device(device, tensorrt_python) as opened:
            run_lot_inspection(
                lot, loaded.on(opened), article, mount.mm_per_px, sensitivity, rules, out, as_json=as_json
            )
        return
    from rollsight.inspection import run_inspection
    from rollsight.subjects import open_subject

    if arrive or pieces:
        raise InputError("--arrive and --pieces need an --engine that has a segmenter or a classifier.")
    subject = open_subject(source, mm_per_px, m_per_min, metres, runs_down=runs_down)
    with open_device(device, tensorrt_python) as opened:
        run_inspection(subject, loaded, article, sensitivity, rules, out, opened, as_json=as_json)
