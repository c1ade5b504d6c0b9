"""One file for each camera, in the node's state."""

import os
from pathlib import Path
from urllib.parse import quote

import msgspec

from protocol.calibration import Calibration
from protocol.errors import InputError


def calibration_path(state: Path, camera: str) -> Path:
    return state / "calibration" / f"{quote(camera, safe='')}.json"


def load_calibration(state: Path, camera: str) -> Calibration | None:
    """A damaged one is an error, since going on without it would misplace every flaw."""
    path = calibration_path(state, camera)
    try:
        return msgspec.json.decode(path.read_bytes(), type=Calibration)
    except FileNotFoundError:
        return None
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    except msgspec.DecodeError as error:
        raise InputError(f"{path} is damaged: {error}. Delete it to get the hub's copy.") from error


def save_calibration(state: Path, camera: str, calibration: Calibration) -> None:
    path = calibration_path(state, camera)
    partial = path.with_suffix(f".{os.getpid()}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with partial.open("wb") as file:
            file.write(msgspec.json.encode(calibration))
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from error
