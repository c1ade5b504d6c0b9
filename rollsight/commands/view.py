"""`rollsight view`: the live bench view."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from engines.runtimes.choice import open_device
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


def view(
    source: Annotated[
        str,
        typer.Argument(
            metavar="SOURCE", help="A webcam's number, a camera's address, a video, an image or a folder."
        ),
    ],
    engine: Annotated[Path, typer.Option(metavar="FILE", help="For leather, zippers or cloth.")],
    mm_per_px: Annotated[float | None, MM_PER_PX] = None,
    limit: Annotated[
        float | None,
        typer.Option(
            min=0, max=100, callback=a_number, help="Leather fails over this % flawed: 1, or the profile's."
        ),
    ] = None,
    profile: Annotated[Path | None, typer.Option(metavar="FILE", help="The buyer's grading rules.")] = None,
    snapshots: Annotated[Path, typer.Option(metavar="DIR", help="Where snapshots go.")] = Path("snapshots"),
    port: Annotated[int, typer.Option(min=0, max=65_535, help="The page's port; 0 picks one.")] = 8090,
    no_browser: Annotated[bool, typer.Option("--no-browser", help="Do not open the page.")] = False,
    false_alarms: FalseAlarms = DEFAULT.false_alarms_per_100_m2,
    second_look: SecondLookPercent = DEFAULT.second_look_percent,
    smallest_flaw_mm: SmallestFlawMm = DEFAULT.smallest_flaw_mm,
    device: DeviceOption = "cpu",
    tensorrt_python: TensorRtPython = None,
) -> None:
    """Shows a camera, video or image in the browser, with its flaws and verdict, until Ctrl-C.

    Example: rollsight view 0 --engine nappa.engine --mm-per-px 0.2
    """
    import webbrowser

    from msgspec.structs import replace

    from engines.bundle import Engine
    from engines.pieces import material_of
    from node.sources.frame import printable
    from protocol.roll.profile import Profile, load_profile
    from rollsight.signals import stop_on_signals
    from rollsight.view.feeds import open_feed
    from rollsight.view.judging import judge_for
    from rollsight.view.server import serving
    from rollsight.view.watcher import Watcher
    from rollsight.view.web import make_app

    rules = load_profile(profile) if profile else Profile()
    rules = rules if limit is None else replace(rules, most_flawed_percent=limit)
    feed, loaded = open_feed(source), Engine.load(engine)
    settings = {
        "engine": printable(engine.name),
        "engine_id": loaded.id,
        "material": material_of(loaded.manifest),
        "mm_per_px": mm_per_px,
        "most_flawed_percent": rules.most_flawed_percent,
        "ignored_classes": rules.ignored_classes,
    }
    with open_device(device, tensorrt_python) as opened:
        sensitivity = Sensitivity(false_alarms, smallest_flaw_mm, second_look)
        watcher = Watcher(feed, judge_for(loaded.on(opened), sensitivity, rules, mm_per_px))
        stopping = stop_on_signals()
        with serving(make_app(watcher, snapshots.absolute(), settings), port) as address, watcher.running():
            print(address, flush=True)
            print("Press Ctrl-C to stop.", file=sys.stderr)
            if not no_browser:
                webbrowser.open(address)
            stopping.wait()
