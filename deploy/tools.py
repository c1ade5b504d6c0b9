"""Running the programs that fetch and build, and keeping what they make."""

import fcntl
import hashlib
import os
import shutil
import subprocess
from collections.abc import Callable, Mapping
from pathlib import Path

from platformdirs import user_cache_path

from protocol.errors import InputError

LAST_WORDS = 1500


def run(*command: object, cwd: Path | None = None, variables: Mapping[str, str] | None = None) -> str:
    words = [str(word) for word in command]
    try:
        done = subprocess.run(
            words,
            capture_output=True,
            text=True,
            stdin=subprocess.DEVNULL,
            cwd=cwd,
            env={**os.environ, **(variables or {})},
        )
    except FileNotFoundError as error:
        raise InputError(f"Deploying needs {words[0]} on this machine. Install it.") from error
    if done.returncode:
        raise InputError(
            f"{' '.join(words[:4])} failed: {(done.stderr or done.stdout)[-LAST_WORDS:].strip()}"
        )
    return done.stdout


def fingerprint(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:12]


def cached(name: str, fill: Callable[[Path], object]) -> Path:
    """A folder that is filled once. Ansible asks for all hosts at the same time, so the others wait."""
    folder = user_cache_path("rollsight", ensure_exists=True) / "deploy" / name
    folder.parent.mkdir(exist_ok=True)
    with folder.with_name(f"{name}.lock").open("a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not folder.exists():
            partial = folder.with_name(f"{name}.partial")
            shutil.rmtree(partial, ignore_errors=True)
            partial.mkdir()
            fill(partial)
            partial.rename(folder)
    return folder
