"""A camera and an engine together: whether its pictures can be inspected, and how fast."""

import math
from collections.abc import Mapping
from pathlib import Path

from engines.bundle import Engine
from engines.data.web import GeneratedWeb
from engines.pieces import material_of
from engines.runtimes.device import Device
from engines.vision.cascade import FirstStage
from node.calibration.store import load_calibration
from node.pieces.settings import Arrive
from node.settings import CameraSettings
from node.sources.camera import calibrated, open_camera
from node.sources.cameras.drivers import live_camera
from node.sources.cameras.settings import LiveCamera
from node.sources.frame import Source
from node.sources.simulated import Simulation
from protocol.errors import InputError
from protocol.recipe import Recipe, Sensitivity
from rollsight.doctor.camera import Sample, looped_images, looped_source, take_live_sample, take_sample
from rollsight.doctor.report import Report
from rollsight.doctor.soak import soak_line
from rollsight.doctor.stages import check_engine

# The web that speeds are stated for, where there is no camera.
USUAL_WIDTH_PX, USUAL_MM_PER_PX = 10_000, 0.2
_USUAL_WEB = "a 2 m web at 0.2 mm a pixel, with no decoding or second look"


def examine_line(
    report: Report,
    camera: CameraSettings,
    engines: Mapping[str, Engine],
    recipe: Recipe | None,
    soak_s: float,
    state: Path,
) -> None:
    """`engines` are the proven ones, by name."""
    if recipe is not None:
        engines = _check_recipe(report, recipe, engines)
    with report.checking("camera"):
        if isinstance(settings := camera.source, LiveCamera):
            calibration = load_calibration(state, camera.name)
            camera = calibrated(camera, calibration)
            shape = calibration.shape if calibration and not calibration.is_blank else None
            sample = take_live_sample(live_camera(settings, shape))
            source: Source = looped_images(sample.images, soak_s)
        else:
            source = open_camera(camera)
            sample = take_sample(source)
        rows_px, width_px = source.shape[:2]
        report.add("camera", "ok", f"{width_px} x {rows_px} px, {width_px * camera.mm_per_px:g} mm across")
        sensitivity = recipe.sensitivity if recipe else Sensitivity()
        with report.checking("pictures"):
            engine = _check_pictures(report, sample, engines, sensitivity, camera.mm_per_px)
            if soak_s:
                with report.checking("soak"):
                    loop = looped_source(source, sample, soak_s)
                    trial = Recipe("soak", 1, engine.id, sensitivity)
                    detail = _noted(report, engine, soak_line(report, loop, engine, trial, camera.mm_per_px))
                    _check_speed(report, camera, detail)


def examine_station(
    report: Report,
    camera: CameraSettings,
    arrive: Arrive,
    engines: Mapping[str, Engine],
    recipe: Recipe | None,
) -> None:
    """No piece need be in view, so its pictures are not judged. `rollsight inspect` does that."""
    if recipe is not None:
        engines = _check_recipe(report, recipe, engines)
    if engines and all(material_of(engine.manifest) == "cloth" for engine in engines.values()):
        report.add(
            "engines", "fault", "A station for pieces needs an engine with a segmenter or a classifier."
        )
    with report.checking("camera"):
        if not isinstance(camera.source, LiveCamera):
            shape = open_camera(camera).shape
        elif arrive in ("sensor", "view"):
            shape = take_live_sample(live_camera(camera.source)).images[0].shape
        else:
            report.add("camera", "warning", "not tried, since it may give no frame until a piece comes")
            return
        report.add("camera", "ok", f"{shape[1]} x {shape[0]} px, {shape[1] * camera.mm_per_px:g} mm across")


def examine_usual_web(report: Report, device: Device, soak_s: float) -> None:
    from engines.learn import learn

    web = GeneratedWeb(0, "plain", 2048, 256, 0.0)
    images = [web.frame(50 * index)[0] for index in range(16)]
    frames = [(str(index), image) for index, image in enumerate(images[:8])]
    with report.checking("engine"):
        learned = learn(frames, USUAL_MM_PER_PX, second_look=False, quick=True).engine
        engine = check_engine(report, "engine", learned, device)
        if soak_s:
            loop, trial = looped_images(images[8:], soak_s), Recipe("soak", 1, engine.id)
            m_per_min = (
                soak_line(report, loop, engine, trial, USUAL_MM_PER_PX) * loop.shape[1] / USUAL_WIDTH_PX
            )
            report.add("speed", "ok", f"{_noted(report, engine, m_per_min)} for {_USUAL_WEB}")


def _check_recipe(report: Report, recipe: Recipe, engines: Mapping[str, Engine]) -> Mapping[str, Engine]:
    """Only the engine that it names."""
    engines = {name: engine for name, engine in engines.items() if engine.id == recipe.engine_id}
    named = f"{recipe.article}, version {recipe.version}"
    if engines:
        report.add("recipe", "ok", named)
    else:
        report.add("recipe", "fault", f"{named}, has no working engine {recipe.engine_id[:12]} here.")
    return engines


def _check_pictures(
    report: Report, sample: Sample, engines: Mapping[str, Engine], sensitivity: Sensitivity, mm_per_px: float
) -> Engine:
    """The engine that suits the cloth in view best."""
    troubles = {}
    for name, engine in engines.items():
        if engine.manifest.screener:
            with report.checking(f"engine {name}"):
                troubles[name] = sample.troubles(FirstStage(engine, sensitivity, mm_per_px))
    if not troubles:
        raise InputError("They cannot be judged without a working engine that has a screener.")
    name = min(troubles, key=lambda each: troubles[each].total())
    frames, unfit = len(sample.images) + len(sample.failures), troubles[name].total()
    if not unfit:
        report.add("pictures", "ok", f"all {frames} can be inspected with {name}")
        return engines[name]
    detail = f"{unfit} of {frames} are uninspected with {name}: {troubles[name].most_common(1)[0][0]}"
    if 2 * unfit > frames:
        raise InputError(detail)
    report.add("pictures", "warning", detail)
    return engines[name]


def _noted(report: Report, engine: Engine, safe_m_per_min: float) -> str:
    report.device, report.safe_m_per_min = engine.device.name, math.floor(10 * safe_m_per_min) / 10
    return f"safe up to {report.safe_m_per_min:g} m/min ({report.device})"


def _check_speed(report: Report, camera: CameraSettings, detail: str) -> None:
    """Only a simulated line says how fast it runs."""
    if isinstance(camera.source, Simulation) and camera.source.speed_m_per_min > (report.safe_m_per_min or 0):
        report.add("speed", "fault", f"{detail}, but the line runs at {camera.source.speed_m_per_min:g}")
    else:
        report.add("speed", "ok", detail)
