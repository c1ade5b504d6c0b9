"""A Python whose TensorRT and pycuda are the fakes, as a test sees it."""

import shlex
import sys
from pathlib import Path

from engines.runtimes.choice import open_device

FAKES = Path(__file__).with_name("fakes")


class FakeGpu:
    def __init__(self, folder, version="8.2.1.8", python=sys.executable, packages=FAKES):
        self.folder, self.plans, self.python = folder, folder / "plans", folder / "python"
        settings = [
            f"PYTHONPATH={FAKES}:{packages}",
            f"FAKE_GPU_FOLDER={folder}",
            f"FAKE_TENSORRT_VERSION={version}",
            "ORT_DISABLE_TELEMETRY=1",
        ]
        self.python.write_text(f'#!/bin/sh\nexec {shlex.join(["env", *settings, str(python)])} "$@"\n')
        self.python.chmod(0o755)
        (folder / "journal").touch()

    def open(self):
        return open_device("tensorrt", self.python, self.plans)

    def suffer(self, fault):
        (self.folder / fault).touch()

    def recover(self, fault):
        (self.folder / fault).unlink()

    def journal(self):
        """(process id, event) for all that the fakes noted."""
        lines = (line.partition(" ") for line in (self.folder / "journal").read_text().splitlines())
        return [(int(process), event) for process, _, event in lines]

    def builds(self):
        return [event.removeprefix("build ") for _, event in self.journal() if event.startswith("build ")]
