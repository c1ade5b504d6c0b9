"""The computer that one service runs on: its disk and its clock, as `shim.c` presents them."""

import ctypes
import mmap
import shutil
import subprocess
from pathlib import Path

from protocol.errors import InputError


class Panel(ctypes.Structure):
    _fields_ = [(name, ctypes.c_int64) for name in ("clock_offset_s", "disk_is_full", "writes_refused")]


def build_shim(folder: Path) -> Path:
    if not shutil.which("cc"):
        raise InputError("The drill needs Linux and a C compiler, cc.")
    shim, source = folder / "shim.so", Path(__file__).with_name("shim.c")
    subprocess.run(["cc", "-shared", "-fPIC", "-O1", "-o", shim, source, "-ldl"], check=True)
    return shim


class Box:
    def __init__(self, disk: Path, workshop: Path, shim: Path) -> None:
        """What is on `disk` now counts as synced. `workshop` is a new folder on the same file system."""
        self._disk = disk.resolve()
        self._platter = workshop / "platter"
        self._platter.mkdir(parents=True)
        for file in self._files():
            shutil.copyfile(file, synced := self._synced(file))
            synced.with_suffix(".pin").hardlink_to(file)
        panel = workshop / "panel"
        panel.write_bytes(bytes(ctypes.sizeof(Panel)))
        with panel.open("r+b") as opened:
            self.panel = Panel.from_buffer(mmap.mmap(opened.fileno(), 0))
        self.environment = {
            "LD_PRELOAD": str(shim),
            "DRILL_DISK": str(self._disk),
            "DRILL_PLATTER": str(self._platter),
            "DRILL_PANEL": str(panel),
        }
        self.files_rolled_back = 0

    def lose_unsynced_writes(self) -> None:
        """Each file keeps its name, and holds what it did when last synced: nothing, if it never was."""
        for file in self._files():
            synced = self._synced(file)
            content = synced.read_bytes() if synced.exists() else b""
            if content != file.read_bytes():
                file.write_bytes(content)
                # SQLite never syncs this index, and builds it again.
                self.files_rolled_back += not file.name.endswith("-shm")

    def _files(self) -> list[Path]:
        return [path for path in self._disk.rglob("*") if path.is_file()]

    def _synced(self, file: Path) -> Path:
        return self._platter / str(file.stat().st_ino)
