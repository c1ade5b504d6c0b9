"""Engines on this device: their reference pictures, which also builds a GPU's plans."""

from collections.abc import Sequence
from pathlib import Path

from engines.bundle import Engine
from engines.references import prove
from engines.runtimes.device import Device
from engines.vision.cascade import SecondStage
from rollsight.doctor.report import Report


def check_engine(report: Report, name: str, engine: Engine, device: Device) -> Engine:
    """As stage 1 is to run it. Raises InputError if any stage cannot be trusted."""
    engine = prove(engine.on(device))
    SecondStage(engine).load()
    stages = ", ".join(engine.manifest.references)
    screening = f"; stage 1 runs with {engine.device.name}" if engine.device != device else ""
    report.add(name, "ok", f"{engine.id[:12]} gives its reference answers ({stages}){screening}")
    return engine


def check_engine_files(report: Report, paths: Sequence[Path], device: Device) -> dict[str, Engine]:
    """Those that pass, by the names of their files."""
    proven = {}
    for path in paths:
        with report.checking(f"engine {path.name}"):
            proven[path.name] = check_engine(report, f"engine {path.name}", Engine.load(path), device)
    return proven
