"""Tells when heat is slowing this machine, which is how a node that kept up in spring fails in summer."""

import logging
import re
import shutil
import subprocess
import time
from pathlib import Path
from threading import Event

log = logging.getLogger(__name__)

LOOK_EVERY_S = 5.0
# Throttling comes in bursts, and an alarm that flickers is ignored.
ALARM_HOLDS_S = 60.0
_NVIDIA_SMI_PATIENCE_S = 5.0
# The kernel's cooling devices that cut a clock. Others are fans, or on a Jetson only trim voltages.
_CLOCK_CUTTERS = re.compile(r"cpufreq|devfreq|-balanced$|throttle-alert$|^Processor$|^intel_powerclamp$")
_SLOWDOWNS = "clocks_throttle_reasons.hw_thermal_slowdown,clocks_throttle_reasons.sw_thermal_slowdown"


def _text(path: Path) -> str:
    try:
        return path.read_text().strip()
    # A part that is powered down has no reading.
    except OSError:
        return ""


def _number(path: Path) -> int:
    return int(_text(path) or 0)


class HeatWatch:
    """A service. Any thread may read `alarm`."""

    def __init__(self, sysfs: Path = Path("/sys")) -> None:
        self.alarm: str | None = None
        # Whether the last look found anything that would report throttling.
        self.can_tell = False
        self._thermal, self._cpus = sysfs / "class/thermal", sysfs / "devices/system/cpu"
        self._throttle_counts = self._read_throttle_counts()
        self._throttled_at_s = 0.0
        self._stopping = Event()

    def run(self) -> None:
        while True:
            self.look()
            if self._stopping.wait(LOOK_EVERY_S):
                return

    def stop(self) -> None:
        self._stopping.set()

    def look(self) -> None:
        parts = self._cooling_devices() + self._intel_cores() + self._nvidia_gpus()
        self.can_tell = bool(parts)
        if throttled := sorted({name for name, is_throttled in parts if is_throttled}):
            was_quiet, self._throttled_at_s = self.alarm is None, time.monotonic()
            self.alarm = f"too hot, and slowed down: {', '.join(throttled)}"
            if was_quiet:
                log.warning("This machine is %s", self.alarm)
        elif self.alarm and time.monotonic() - self._throttled_at_s >= ALARM_HOLDS_S:
            self.alarm = None
            log.info("This machine has cooled down")

    def _cooling_devices(self) -> list[tuple[str, bool]]:
        kinds = {device: _text(device / "type") for device in self._thermal.glob("cooling_device*")}
        return [
            (kind, _number(device / "cur_state") > 0)
            for device, kind in kinds.items()
            if _CLOCK_CUTTERS.search(kind)
        ]

    def _read_throttle_counts(self) -> dict[Path, int]:
        return {path: _number(path) for path in self._cpus.glob("cpu*/thermal_throttle/*_throttle_count")}

    def _intel_cores(self) -> list[tuple[str, bool]]:
        """They throttle themselves, and count how often since the machine started."""
        before, self._throttle_counts = self._throttle_counts, self._read_throttle_counts()
        return [("CPU", count > before.get(path, count)) for path, count in self._throttle_counts.items()]

    def _nvidia_gpus(self) -> list[tuple[str, bool]]:
        if not shutil.which("nvidia-smi"):
            return []
        command = ["nvidia-smi", f"--query-gpu=name,{_SLOWDOWNS}", "--format=csv,noheader"]
        try:
            table = subprocess.check_output(command, text=True, timeout=_NVIDIA_SMI_PATIENCE_S)
        except (OSError, subprocess.SubprocessError):
            return []
        rows = [line.split(", ") for line in table.splitlines()]
        # On a Jetson it answers "[N/A]".
        return [(name, "Active" in states) for name, *states in rows if {"Active", "Not Active"} & {*states}]
