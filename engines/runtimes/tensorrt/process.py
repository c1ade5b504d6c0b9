"""Our end of one runner process."""

import contextlib
import json
import os
import subprocess
import tempfile
import weakref
from collections.abc import Mapping, Sequence
from multiprocessing import Pipe
from pathlib import Path
from queue import LifoQueue
from typing import Any

import numpy as np

from engines.arrays import Array
from engines.runtimes.device import DeviceError

_SCRIPT = Path(__file__).with_name("runner.py")
_SHARED_MEMORY = "/dev/shm"
_LAST_WORDS_BYTES = 2048
# A process that is stuck in the driver may outlive its killing.
_DYING_S = 5.0


class RunnerError(DeviceError):
    """The runner crashed or hung, and is now dead."""


class _Lane:
    def __init__(self, resources: contextlib.ExitStack) -> None:
        self.connection, self.far_end = (resources.enter_context(end) for end in Pipe())
        # It has no name, so no crash can leave it behind.
        file = tempfile.TemporaryFile(dir=_SHARED_MEMORY)  # noqa: SIM115
        self.memory = resources.enter_context(file).fileno()

    def write(self, tensors: Sequence[Array]) -> None:
        flat = [np.ascontiguousarray(tensor, np.float32).data for tensor in tensors]
        # Writing, where a mapping would crash us, reports that there is no room.
        with contextlib.suppress(OSError):
            if os.pwritev(self.memory, flat, 0) == sum(each.nbytes for each in flat):
                return
        raise DeviceError(f"{_SHARED_MEMORY} has no room for a frame")

    def read(self, shapes: Sequence[Sequence[int]]) -> list[Array]:
        tensors = [np.empty(shape, np.float32) for shape in shapes]
        os.preadv(self.memory, [tensor.data for tensor in tensors], 0)
        return tensors


class Runner:
    """As many threads as it has lanes are served at once. Any failure kills it."""

    def __init__(self, python: Path, lane_count: int) -> None:
        # Threads may still be using its files when it is killed, so they are closed once it is forgotten.
        resources = contextlib.ExitStack()
        weakref.finalize(self, resources.close)
        try:
            lanes = [_Lane(resources) for _ in range(lane_count)]
            ends = [(lane.far_end.fileno(), lane.memory) for lane in lanes]
            self._output = resources.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
            self._process = subprocess.Popen(
                [python, _SCRIPT, *(f"{connection},{memory}" for connection, memory in ends)],
                stdin=subprocess.PIPE,
                stdout=self._output,
                stderr=self._output,
                pass_fds=[end for pair in ends for end in pair],
                # Ctrl-C is for the node, which still needs the runner for the frames in hand.
                start_new_session=True,
            )
        except OSError as error:
            raise RunnerError(f"cannot start {python}: {error.strerror}") from error
        assert self._process.stdin is not None
        resources.enter_context(self._process.stdin)
        self._free: LifoQueue[_Lane] = LifoQueue()
        for lane in lanes:
            lane.far_end.close()
            self._free.put(lane)

    @property
    def is_alive(self) -> bool:
        return self._process.poll() is None

    def ask(self, request: Mapping[str, Any], patience_s: float, *tensors: Array) -> dict[str, Any]:
        """The reply, with any tensors that it names under "tensors"."""
        lane = self._free.get()
        try:
            lane.write(tensors)
            lane.connection.send_bytes(json.dumps(request).encode())
            if not lane.connection.poll(patience_s):
                self.kill()
                raise RunnerError(f"the TensorRT runner gave no answer in {patience_s:g} s")
            reply: dict[str, Any] = json.loads(lane.connection.recv_bytes())
            return reply | {"tensors": lane.read(reply.get("shapes", ()))}
        except (OSError, EOFError) as error:
            self.kill()
            raise RunnerError(f"the TensorRT runner stopped: {self._last_words()}") from error
        finally:
            self._free.put(lane)

    def kill(self) -> None:
        self._process.kill()
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(_DYING_S)

    def _last_words(self) -> str:
        """Ours, and before them TensorRT's own errors, which are the ones that say why."""
        output = self._output.fileno()
        tail = os.pread(output, _LAST_WORDS_BYTES, max(0, os.fstat(output).st_size - _LAST_WORDS_BYTES))
        lines = tail.decode(errors="replace").splitlines()
        reasons = [line for line in lines[:-1] if "[E]" in line][-2:]
        return " ".join(reasons + lines[-1:]) or f"exit status {self._process.returncode}"
