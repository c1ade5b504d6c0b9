"""The machine itself: its software, its state folder and its devices."""

import platform
import shutil
import tempfile
from contextlib import ExitStack
from pathlib import Path

from engines.cores import usable_cores
from engines.runtimes.choice import DeviceKind, open_device
from engines.runtimes.cpu import CPU
from engines.runtimes.device import Device
from node.settings import KEY_FILE, MachineSettings, NodeSettings
from protocol.errors import InputError
from protocol.keys import KeyPair
from rollsight.doctor.report import Report

# For plans, logs and the settings that the hub sends.
_SPARE_MB = 200
# On a PC, an older Jetson and a newer one.
_GPU_DRIVERS = (Path("/dev/nvidiactl"), Path("/dev/nvhost-gpu"), Path("/dev/nvgpu"))


def check_software(report: Report) -> None:
    system = f"{platform.system()} on {platform.machine()}"
    report.add("machine", "ok", f"{system}, {usable_cores()} cores, Python {platform.python_version()}")


def check_disk(report: Report, settings: MachineSettings) -> None:
    try:
        tempfile.TemporaryFile(dir=settings.state).close()
    except OSError as error:
        report.add("disk", "fault", f"Cannot write to the state folder {settings.state}: {error.strerror}.")
        return
    free_mb = shutil.disk_usage(settings.state).free // 1_000_000
    quota_mb = settings.outbox_quota_mb if isinstance(settings, NodeSettings) else 0
    detail = f"{free_mb} MB free in {settings.state}"
    if free_mb < _SPARE_MB:
        report.add("disk", "fault", f"only {detail}")
    elif free_mb < quota_mb + _SPARE_MB:
        report.add("disk", "warning", f"{detail}, and the outbox may take {quota_mb} MB")
    else:
        report.add("disk", "ok", detail)


def check_key(report: Report, settings: MachineSettings) -> KeyPair | None:
    """It makes none: one made by the wrong user would lock the service out."""
    path = settings.state / KEY_FILE
    with report.checking("key"):
        try:
            is_open_to_others = path.stat().st_mode & 0o077
        except OSError as error:
            cure = "The service's --print-key makes one"
            raise InputError(f"Cannot read the key file {path}: {error.strerror}. {cure}.") from error
        keys = settings.keys()
        if is_open_to_others:
            report.add("key", "warning", f"Other users can read {path}. Set its mode to 600.")
        else:
            report.add("key", "ok", keys.public)
        return keys
    return None


def best_device(report: Report, python: Path | None, resources: ExitStack) -> Device:
    """With none asked for, it tries each and says why it passed over any."""
    kinds: tuple[DeviceKind, ...] = ("tensorrt", "cuda")
    has_gpu = python is not None or any(map(Path.exists, _GPU_DRIVERS))
    for kind in kinds:
        with report.checking("passed over", if_refused="warning" if has_gpu else "ok"):
            return resources.enter_context(open_device(kind, python))
    return CPU
