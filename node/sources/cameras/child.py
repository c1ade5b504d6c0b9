"""A driver in a process of its own, which can be killed when it hangs and harms nothing when it dies."""

import fcntl
import io
import os
import re
import select
import signal
import subprocess
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from node.sources.cameras.camera import CONNECTING_S

PIPE_BYTES = 1 << 20
# A camera that was not closed in good order may stay locked for a while.
CLOSING_S = 0.8


class Child(io.RawIOBase):
    """Reads as a file of what the child writes, which ends once nothing has come for `patience_s`."""

    def __init__(self, command_for: Callable[[int], list[str]], folder: Path | None = None) -> None:
        """`command_for` is told the descriptor to write to. Drivers print to standard output at will."""
        self.patience_s = CONNECTING_S
        self.has_stalled = False
        self._process: subprocess.Popen[bytes] | None = None
        self._complaints = tempfile.TemporaryFile()  # noqa: SIM115
        self._reading, writing = os.pipe()
        with suppress(OSError):
            fcntl.fcntl(writing, fcntl.F_SETPIPE_SZ, PIPE_BYTES)
        self._poll = select.poll()
        self._poll.register(self._reading, select.POLLIN)
        try:
            self._process = subprocess.Popen(
                command_for(writing),
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=self._complaints,
                pass_fds=[writing],
                cwd=folder,
                # Ctrl-C is for the parent, which would otherwise take it for a lost camera.
                start_new_session=True,
            )
        finally:
            os.close(writing)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        self.has_stalled = self.has_stalled or not self._poll.poll(self.patience_s * 1000)
        return 0 if self.has_stalled else os.readv(self._reading, [buffer])

    def cause_of_silence(self, line: int) -> str:
        """Quotes that line of its complaints, but no address in it, which may hold a password."""
        if self.has_stalled:
            return f"gave no frame for {self.patience_s:g} s"
        self._await_exit()
        self._complaints.seek(0)
        lines = self._complaints.read().decode(errors="replace").splitlines() or ["its stream ended"]
        return "stopped: " + re.sub(r"\w+://.*", "(an address)", lines[line][:300])

    def close(self) -> None:
        if not self.closed:
            os.close(self._reading)
            if self._process:
                self._process.send_signal(signal.SIGINT)
                self._await_exit()
            self._complaints.close()
        super().close()

    def _await_exit(self) -> None:
        assert self._process is not None
        try:
            self._process.wait(CLOSING_S)
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.wait()
