"""Opens the device that a setting names. It imports no runtime until then, so that commands start quickly."""

import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from protocol.errors import InputError

if TYPE_CHECKING:
    from engines.runtimes.device import Device

DeviceKind = Literal["cpu", "cuda", "tensorrt"]

_JETPACK_MARK = Path("/etc/nv_tegra_release")
_JETPACK_PYTHON = Path("/usr/bin/python3")


@contextmanager
def open_device(
    kind: DeviceKind, tensorrt_python: Path | None = None, plans: Path | None = None
) -> Iterator["Device"]:
    """That device or an InputError, and never another in its place."""
    from engines.runtimes.device import DeviceError

    if tensorrt_python and kind == "cpu":
        raise InputError("A Python for TensorRT is named, but the device is cpu. Set the device to tensorrt.")
    with ExitStack() as resources:
        try:
            device = _open(kind, tensorrt_python, plans, resources)
        except DeviceError as error:
            raise InputError(f"The device {kind} cannot be used: {error}.") from error
        yield device


def _open(kind: DeviceKind, python: Path | None, plans: Path | None, resources: ExitStack) -> "Device":
    if kind == "cpu":
        from engines.runtimes.cpu import CPU

        return CPU
    if kind == "cuda":
        from engines.runtimes.cuda import Cuda

        return Cuda()
    from platformdirs import user_cache_path

    from engines.runtimes.tensorrt.device import open_tensorrt

    python = python or (_JETPACK_PYTHON if _JETPACK_MARK.exists() else Path(sys.executable))
    plans = plans or user_cache_path("rollsight") / "plans"
    return resources.enter_context(open_tensorrt(python, plans))
