"""Runs the `rollsight` command, and finds the real images."""

import json
import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

COMMAND = (sys.executable, "-m", "rollsight")
REAL_DATA = Path(os.environ.get("ROLLSIGHT_DATA", Path(__file__).parents[2] / "shared" / "data"))


def real_data() -> Path:
    if not REAL_DATA.is_dir():
        sys.exit(f"There are no real images at {REAL_DATA}. Set ROLLSIGHT_DATA.")
    return REAL_DATA


def rollsight(*arguments: object) -> str:
    done = subprocess.run([*COMMAND, *map(str, arguments)], capture_output=True, text=True, check=False)
    if done.returncode:
        sys.exit(done.stderr)
    return done.stdout


class RunningHub(NamedTuple):
    pid: int
    console_url: str
    nodes_address: str


@contextmanager
def running_hub(folder: Path, database_url: str | None = None) -> Iterator[RunningHub]:
    config = folder / "hub.toml"
    settings = {"folder": ".", "console_port": 0, "metrics_port": 0, "nodes_address": "tcp://127.0.0.1:*"}
    config.write_bytes(
        msgspec.toml.encode(settings | ({"database_url": database_url} if database_url else {}))
    )
    with subprocess.Popen([*COMMAND, "hub", "--config", config], stdout=subprocess.PIPE, text=True) as hub:
        assert hub.stdout
        try:
            yield RunningHub(hub.pid, hub.stdout.readline().split()[1], hub.stdout.readline().split()[1])
        finally:
            hub.terminate()


def inspect(source: Path, engine: Path, *options: object) -> Any:
    return json.loads(
        rollsight("inspect", source, "--engine", engine, "--mm-per-px", 0.25, "--json", *options)
    )


def predict(engine: Path, images: Path, *options: object) -> list[Any]:
    return [json.loads(line) for line in rollsight("predict", engine, images, *options).splitlines()]
