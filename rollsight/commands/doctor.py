"""`rollsight doctor`: what is wrong with this install, camera or link."""

import json
import sys
from pathlib import Path
from typing import Annotated

import typer

from engines.runtimes.choice import DeviceKind
from protocol.errors import InputError
from rollsight.commands.options import TensorRtPython, a_number


def doctor(
    config: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A node's or a worker's settings, in TOML.")
    ] = None,
    engine: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Try this engine in place of the service's own.")
    ] = None,
    soak_seconds: Annotated[
        float, typer.Option(min=0, max=7_200, callback=a_number, help="How long to run flat out. 0 skips it.")
    ] = 60,
    device: Annotated[
        DeviceKind | None, typer.Option(help="Without --config. By default, the best that it finds.")
    ] = None,
    tensorrt_python: TensorRtPython = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the result as JSON.")] = False,
) -> None:
    """Checks this machine, its camera and its links, and states the safe speed.

    Example: rollsight doctor --config node.toml
    """
    from rollsight.doctor.report import Report
    from rollsight.doctor.rounds import examine_machine, examine_service, load_settings

    report = Report(lambda check: print(check, file=sys.stderr if as_json else sys.stdout, flush=True))
    if config is None:
        examine_machine(report, device, tensorrt_python, engine, soak_seconds)
    elif device or tensorrt_python:
        raise InputError(f"With --config, the device is the one in {config}. Set it there.")
    else:
        examine_service(report, load_settings(config), engine, soak_seconds)
    if as_json:
        print(json.dumps(report.as_json()))
    else:
        print(f"Faults: {report.count('fault')}. Warnings: {report.count('warning')}.")
