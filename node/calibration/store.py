"""One file for each camera, in the node's state."""

from pathlib import Path
from urllib.parse import quote

import msgspec

from protocol.calibration import Calibration
from protocol.drafts import draft_in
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
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with draft_in(path.parent) as draft:
            draft.file.write(msgspec.json.encode(calibration))
            # The service must be able to read one that was made with sudo.
            draft.path.chmod(0o644)
            draft.keep_as(path)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from error
