"""Runs the `rollsight` command, and finds the real images."""

import json
import os
import subprocess
import sys
from pathlib import Path
from typing import Any

COMMAND = (sys.executable, "-m", "rollsight")


def real_data() -> Path:
    folder = Path(os.environ.get("ROLLSIGHT_DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not folder.is_dir():
        sys.exit(f"There are no real images at {folder}. Set ROLLSIGHT_DATA.")
    return folder


def rollsight(*arguments: object) -> str:
    done = subprocess.run([*COMMAND, *map(str, arguments)], capture_output=True, text=True, check=False)
    if done.returncode:
        sys.exit(done.stderr)
    return done.stdout


def inspect(source: Path, engine: Path, *options: object) -> Any:
    return json.loads(
        rollsight("inspect", source, "--engine", engine, "--mm-per-px", 0.25, "--json", *options)
    )


def predict(engine: Path, images: Path, *options: object) -> list[Any]:
    return [json.loads(line) for line in rollsight("predict", engine, images, *options).splitlines()]
