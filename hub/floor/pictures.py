"""Each line's live picture. Ingest and the console are two processes, so it passes through a file.

Only the latest is kept, and none is ever synced or backed up.
"""

import time
from contextlib import suppress
from pathlib import Path

from hub.settings import HubSettings

WATCHED_FOR_S = 5.0
# The folder for cameras that are being calibrated. It holds each one's packed `Look`, by the camera's id.
LOOKS = "looks"


class Pictures:
    def __init__(self, settings: HubSettings, folder: str = "live") -> None:
        self._folder = settings.folder / folder

    def watch(self, line_id: int) -> tuple[bytes, float] | None:
        """Keeps pictures coming for a few seconds. Gives the latest, and how many seconds old it is."""
        with suppress(OSError):
            self._folder.mkdir(exist_ok=True)
            (self._folder / f"{line_id}.watched").touch()
            path = self._folder / f"{line_id}.jpg"
            return path.read_bytes(), _age_s(path)
        return None

    def watched_lines(self) -> set[int]:
        return {int(path.stem) for path in self._folder.glob("*.watched") if _age_s(path) < WATCHED_FOR_S}

    def store(self, line_id: int, jpeg: bytes) -> None:
        partial = self._folder / "picture.partial"
        # A full disk is reported by those who lose something by it.
        with suppress(OSError):
            partial.write_bytes(jpeg)
            partial.replace(self._folder / f"{line_id}.jpg")


def _age_s(path: Path) -> float:
    return abs(time.time() - path.stat().st_mtime)
