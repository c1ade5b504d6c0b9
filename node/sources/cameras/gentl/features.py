"""A camera's features, set from our settings under their standard names or the older ones."""

from typing import Any

from genicam import genapi

from node.sources.cameras.capture import CameraError
from node.sources.cameras.settings import GenICam

Value = bool | int | float | str

TRIGGERS = {"frame": "FrameStart", "line": "LineStart"}


def configure(nodes: Any, camera: GenICam) -> None:
    """All is set afresh on each connection, since a camera that lost its power has forgotten it."""
    _set_if_there(nodes, "AcquisitionMode", "Continuous")
    _set(nodes, camera.pixel_format, "PixelFormat")
    _set(nodes, camera.width_px, "Width")
    _set(nodes, camera.height_px, "Height")
    # Before the rates, which the exposure limits.
    if camera.exposure_us is not None:
        _set_if_there(nodes, "ExposureAuto", "Off")
        _set(nodes, camera.exposure_us, "ExposureTime", "ExposureTimeAbs")
    if camera.gain_db is not None:
        _set_if_there(nodes, "GainAuto", "Off")
        _set(nodes, camera.gain_db, "Gain", "GainAbs")
    _set_triggers(nodes, camera)
    if camera.frames_per_s is not None:
        _set_if_there(nodes, "AcquisitionFrameRateEnable", True)
        _set(nodes, camera.frames_per_s, "AcquisitionFrameRate", "AcquisitionFrameRateAbs")
    _set(nodes, camera.lines_per_s, "AcquisitionLineRate", "AcquisitionLineRateAbs")
    for name, value in camera.features.items():
        _set(nodes, value, name)


def lock_for_streaming(nodes: Any, locked: bool) -> None:
    _set_if_there(nodes, "TLParamsLocked", int(locked))


def _set_triggers(nodes: Any, camera: GenICam) -> None:
    """Any that another program left on would hold frames back."""
    for selector in TRIGGERS.values():
        if _set_if_there(nodes, "TriggerSelector", selector):
            _set_if_there(nodes, "TriggerMode", "Off")
    if camera.trigger != "off":
        _set(nodes, TRIGGERS[camera.trigger], "TriggerSelector")
        _set(nodes, camera.trigger_source, "TriggerSource")
        _set(nodes, "On", "TriggerMode")


def _set_if_there(nodes: Any, name: str, value: Value) -> bool:
    try:
        _set(nodes, value, name)
    except CameraError:
        return False
    return True


def _set(nodes: Any, value: Value | None, *names: str) -> None:
    if value is None:
        return
    if (name := next((name for name in names if nodes.has_node(name)), None)) is None:
        raise CameraError(f"it has no feature {names[0]}")
    feature = nodes.get_node(name)
    try:
        if isinstance(feature, genapi.ICommand):
            feature.execute()
        else:
            feature.from_string(str(int(value) if isinstance(value, bool) else value))
    except genapi.GenericException as error:
        raise CameraError(f"it does not take {name} = {value}. {_choices(feature)}") from error


def _choices(feature: Any) -> str:
    if not genapi.is_writable(feature):
        return "That cannot be set just now"
    if isinstance(feature, genapi.IEnumeration):
        return f"Choose from {', '.join(feature.symbolics)}"
    if isinstance(feature, genapi.IInteger):
        return f"It takes {feature.min} to {feature.max}, in steps of {feature.inc}"
    return f"It takes {feature.min:g} to {feature.max:g}" if isinstance(feature, genapi.IFloat) else ""
