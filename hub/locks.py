"""How a hub and a restore take turns with a folder. The system frees a lock however their holder ends."""

import fcntl
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from protocol.errors import InputError

# Long enough for another process to finish a look at the lock.
BRIEF_WAIT_S = 2.0
LONGEST_WAIT_FOR_A_PAUSE_S = 120.0


def running(folder: Path) -> AbstractContextManager[None]:
    return held(folder / "running.lock", BRIEF_WAIT_S, f"Another hub is using {folder}.")


def restoring(folder: Path) -> AbstractContextManager[None]:
    return held(folder / "restoring.lock", BRIEF_WAIT_S, f"Another restore is using {folder}.")


@contextmanager
def hub_paused(folder: Path) -> Iterator[None]:
    """Asks a hub that runs to let go of the folder, and keeps any from taking it."""
    refusal = f"The hub in {folder} does not pause. Stop it, and try again."
    with (
        held(folder / "pause.lock", BRIEF_WAIT_S, refusal),
        held(folder / "running.lock", LONGEST_WAIT_FOR_A_PAUSE_S, refusal),
    ):
        yield


def is_pause_wanted(folder: Path) -> bool:
    with (folder / "pause.lock").open("a") as file:
        return not _take(file.fileno())


@contextmanager
def held(path: Path, longest_wait_s: float, refusal: str) -> Iterator[None]:
    give_up_at_s = time.monotonic() + longest_wait_s
    with path.open("a") as file:
        while not _take(file.fileno()):
            if time.monotonic() > give_up_at_s:
                raise InputError(refusal)
            time.sleep(0.05)
        yield


def _take(descriptor: int) -> bool:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
