"""A rollsight command as a child process that cannot outlive its parent.

The parent holds the child's standard input open. However the parent ends, the system closes that pipe, and
the child stops its whole process group.
"""

import contextlib
import os
import signal
import subprocess
import sys
import time
from collections.abc import Mapping
from pathlib import Path
from threading import Thread
from typing import TextIO

from protocol.errors import InputError

GRACE_S = 10.0


class Child:
    def __init__(
        self,
        name: str,
        *arguments: str,
        environment: Mapping[str, str] | None = None,
        log: TextIO | None = None,
    ) -> None:
        self.name = name
        # Once it is gone, its number may be given to another process.
        self._killed = False
        self.process = subprocess.Popen(
            [sys.executable, "-m", __name__, *arguments],
            # So that it imports this very code, and not a folder called hub or node where the user stands.
            cwd=Path(__file__).parents[2],
            env={**os.environ, **(environment or {})},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=log,
            text=True,
            start_new_session=True,
        )

    def announced(self, what: str) -> str:
        """Waits for its next line of output, which says at which address `what` listens."""
        assert self.process.stdout is not None
        label, _, address = self.process.stdout.readline().strip().partition(" ")
        if label != what:
            raise InputError(f"The {self.name} did not start.")
        return address

    def ask_to_stop(self) -> None:
        assert self.process.stdin is not None
        self.process.stdin.close()

    def stop(self) -> None:
        with self.process:
            self.ask_to_stop()
            with contextlib.suppress(subprocess.TimeoutExpired):
                self.process.wait(GRACE_S)
            self.kill()

    def kill(self) -> None:
        """With all that it has started."""
        if not self._killed:
            self._killed = True
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()


def _stop_with_the_parent() -> None:
    os.read(sys.stdin.fileno(), 1)
    os.killpg(0, signal.SIGTERM)
    time.sleep(GRACE_S)
    os.killpg(0, signal.SIGKILL)


if __name__ == "__main__":
    Thread(target=_stop_with_the_parent, daemon=True).start()
    from rollsight.cli import main

    main()
