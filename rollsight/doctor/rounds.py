"""Which checks are made, in what order: for a node, a worker or a machine with no settings yet."""

from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from msgspec import Struct

from engines.bundle import Engine
from engines.runtimes.choice import DeviceKind, open_device
from engines.runtimes.device import Device
from node.recipes import last_wanted
from node.settings import MachineSettings, NodeSettings, WorkerSettings
from protocol.config import load_config
from rollsight.doctor import install
from rollsight.doctor.line import examine_line, examine_station, examine_usual_web
from rollsight.doctor.links import check_links
from rollsight.doctor.report import Report
from rollsight.doctor.soak import soak_second_stage, watching_heat
from rollsight.doctor.stages import check_engine_files


class _Outline(Struct):
    camera: Any = None


def load_settings(path: Path) -> MachineSettings:
    """A node's if the file has a camera, and otherwise a worker's."""
    if load_config(path, _Outline).camera is None:
        return load_config(path, WorkerSettings)
    return load_config(path, NodeSettings)


def examine_service(
    report: Report, settings: MachineSettings, engine_path: Path | None, soak_s: float
) -> None:
    """`engine_path` is tried in place of the service's own engines."""
    install.check_software(report)
    install.check_disk(report, settings)
    if keys := install.check_key(report, settings):
        check_links(report, settings, keys)
    with ExitStack() as resources:
        engines: Mapping[str, Engine] = {}
        with report.checking("device"):
            device = _noted(report, resources.enter_context(settings.open_device()))
            paths = [engine_path] if engine_path else _engine_files(settings)
            if not paths:
                cause = f"There is no .engine file in {settings.engine_folder}, and none has been fetched"
                report.add("engines", "fault", f"{cause}. Give one with --engine, or run the service once.")
            engines = check_engine_files(report, paths, device)
        with watching_heat(report):
            if isinstance(settings, NodeSettings):
                recipe = None if engine_path else last_wanted(settings.state)
                for camera in settings.cameras:
                    if settings.pieces:
                        examine_station(report, camera, settings.pieces.arrive, engines, recipe)
                    else:
                        examine_line(report, camera, engines, recipe, soak_s, settings.state)
            else:
                _soak_worker(report, engines, soak_s)


def examine_machine(
    report: Report, kind: DeviceKind | None, python: Path | None, engine_path: Path | None, soak_s: float
) -> None:
    install.check_software(report)
    with report.checking("device"), ExitStack() as resources:
        opened = resources.enter_context(open_device(kind, python)) if kind else None
        device = _noted(report, opened or install.best_device(report, python, resources))
        with watching_heat(report):
            if engine_path:
                _soak_worker(report, check_engine_files(report, [engine_path], device), soak_s)
            else:
                examine_usual_web(report, device, soak_s)


def _engine_files(settings: MachineSettings) -> list[Path]:
    """Of the many that it may have fetched from the hub: its recipe's, or else the newest."""
    recipe = last_wanted(settings.state)
    fetched = sorted(
        settings.fetched.glob("*.engine"),
        key=lambda path: (recipe is not None and path.stem == recipe.engine_id, path.stat().st_mtime),
    )
    return [*sorted(settings.engine_folder.glob("*.engine")), *fetched[-1:]]


def _noted(report: Report, device: Device) -> Device:
    report.device = device.name
    report.add("device", "ok", device.name)
    return device


def _soak_worker(report: Report, engines: Mapping[str, Engine], soak_s: float) -> None:
    def models_of(engine: Engine) -> int:
        return (engine.manifest.second_look is not None) + (engine.manifest.detector is not None)

    heaviest = max(engines.values(), key=models_of, default=None)
    if soak_s and heaviest and models_of(heaviest):
        with report.checking("soak"):
            soak_second_stage(report, heaviest, soak_s)
