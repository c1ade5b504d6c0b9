"""Builds plans, and keeps them in a folder. A plan suits only the GPU and TensorRT that built it."""

import contextlib
import hashlib
import json
import logging
import math
import shutil
import tempfile
import threading
import time
from pathlib import Path
from typing import Any

from engines.runtimes.device import DeviceError
from engines.runtimes.tensorrt.half import in_half_precision
from engines.runtimes.tensorrt.process import Runner
from engines.runtimes.tensorrt.profiles import Profile

log = logging.getLogger(__name__)

BUILD_PATIENCE_S = 1_800.0
# Otherwise every frame would wait for the same build to fail again.
RETRY_BUILD_AFTER_S = 300.0
MOST_KEPT_PLANS = 64
_SCRATCH_PREFIX = ".building-"


class Plans:
    def __init__(self, folder: Path, python: Path, platform: dict[str, Any]) -> None:
        """`platform` is the runner's description of itself."""
        self._folder, self._python, self._platform = folder.absolute(), python, platform
        self._one_at_a_time = threading.Lock()
        self._failures: dict[Path, tuple[float, str]] = {}
        self._built_s: dict[Path, float] = {}
        self._builder: Runner | None = None
        self._closed = False

    @property
    def is_building(self) -> bool:
        return self._one_at_a_time.locked()

    def path(self, graph_sha256: str, fp16: bool, profile: Profile) -> Path:
        key = json.dumps([graph_sha256, self._platform, fp16, profile], sort_keys=True)
        return self._folder / f"{hashlib.sha256(key.encode()).hexdigest()[:32]}.plan"

    def ensure(self, path: Path, graph: bytes, fp16: bool, profile: Profile) -> None:
        if path.exists():
            # The least lately used go first. A folder that another user filled still serves.
            with contextlib.suppress(OSError):
                path.touch()
            return
        with self._one_at_a_time:
            self._build_if_missing(path, graph, fp16, profile)

    def replace(self, path: Path, graph: bytes, fp16: bool, profile: Profile) -> None:
        """For a plan that would not load. One just built is kept, so threads share one build."""
        with self._one_at_a_time:
            if time.monotonic() >= self._built_s.get(path, -math.inf) + RETRY_BUILD_AFTER_S:
                with contextlib.suppress(OSError):
                    path.unlink()
            self._build_if_missing(path, graph, fp16, profile)

    def close(self) -> None:
        self._closed = True
        if builder := self._builder:
            builder.kill()

    def _build_if_missing(self, path: Path, graph: bytes, fp16: bool, profile: Profile) -> None:
        retry_at_s, cause = self._failures.get(path, (0.0, ""))
        if time.monotonic() < retry_at_s:
            raise DeviceError(cause)
        try:
            if not path.exists():
                self._build(path, graph, fp16, profile)
        except (DeviceError, OSError) as error:
            cause = f"no TensorRT plan could be built: {error}"
            self._failures[path] = time.monotonic() + RETRY_BUILD_AFTER_S, cause
            raise DeviceError(cause) from error

    def _build(self, path: Path, graph: bytes, fp16: bool, profile: Profile) -> None:
        """In a runner of its own, which gives its memory back and holds up no other model."""
        largest = [bounds.largest for bounds in profile.values()]
        log.info("Building a TensorRT plan in %s for up to %s", "FP16" if fp16 else "float32", largest)
        self._folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=self._folder, prefix=_SCRATCH_PREFIX) as scratch:
            source, plan = Path(scratch, "graph.onnx"), Path(scratch, "plan")
            retype = fp16 and self._platform["strongly_typed"]
            source.write_bytes(in_half_precision(graph) if retype else graph)
            request = {"graph": str(source), "plan": str(plan), "profile": profile, "fp16": fp16}
            self._builder = Runner(self._python, 1)
            try:
                if self._closed:
                    raise DeviceError("the device is closed")
                self._builder.ask({"action": "build", **request}, BUILD_PATIENCE_S)
            finally:
                self._builder.kill()
                self._builder = None
            plan.replace(path)
        self._built_s[path] = time.monotonic()
        # Another process may be tidying the same folder.
        with contextlib.suppress(OSError):
            self._tidy(path)

    def _tidy(self, newest: Path) -> None:
        others = sorted(set(self._folder.glob("*.plan")) - {newest}, key=lambda each: -each.stat().st_mtime)
        for stale in others[MOST_KEPT_PLANS - 1 :]:
            stale.unlink()
        for scratch in self._folder.glob(f"{_SCRATCH_PREFIX}*"):
            # A power cut left it, since no build lasts this long.
            if scratch.stat().st_mtime < time.time() - 2 * BUILD_PATIENCE_S:
                shutil.rmtree(scratch)
