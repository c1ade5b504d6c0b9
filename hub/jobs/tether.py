"""Child processes that cannot outlive their parent, however it ends."""

import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any


@contextmanager
def _at_the_end(script: str, argument: object) -> Iterator[None]:
    """A shell waits on a pipe, which closes when the block ends or this process dies, and then runs this."""
    command = ["/bin/sh", "-c", f"trap '' TERM INT; read -r _; {script}", "tether", str(argument)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True):
        yield


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """Open to this user alone."""
    folder = Path(tempfile.mkdtemp(prefix="rollsight-"))
    with _at_the_end('rm -rf -- "$1"', folder):
        yield folder


@contextmanager
def tethered(command: Sequence[str | Path], **options: Any) -> Iterator["subprocess.Popen[bytes]"]:
    """At the end it is killed, with all the processes that it started."""
    with (
        subprocess.Popen(command, stdin=subprocess.DEVNULL, start_new_session=True, **options) as process,
        _at_the_end('kill -s KILL -- "-$1" 2>/dev/null', process.pid),
    ):
        yield process
