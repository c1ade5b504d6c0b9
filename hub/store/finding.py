"""Boils a long roll down in a child process. In a thread it would hold up every page for half a second."""

import logging
import subprocess
import sys
from pathlib import Path

from msgspec import msgpack

from protocol.records import RollEnded, RollStarted, Segment
from protocol.roll.findings import Findings, find

log = logging.getLogger(__name__)

# Fewer take less time than starting a process does.
LEAST_SEGMENTS_FOR_A_CHILD = 4_000
LONGEST_WAIT_S = 300


def find_aside(started: RollStarted, ended: RollEnded | None, segments: list[Segment]) -> Findings:
    if len(segments) >= LEAST_SEGMENTS_FOR_A_CHILD:
        try:
            child = subprocess.run(
                [sys.executable, "-m", __name__],
                input=msgpack.encode((started, ended, segments)),
                capture_output=True,
                check=True,
                timeout=LONGEST_WAIT_S,
                # `-m` imports from the working folder first, so that must hold this code and no other.
                cwd=Path(__file__).parents[2],
            )
            return msgpack.decode(child.stdout, type=Findings)
        except (OSError, subprocess.SubprocessError) as error:
            # A child that was killed says nothing about the roll.
            log.warning("Grading roll %s in the hub's own process: %s", started.number, error)
    return find(started, ended, segments)


if __name__ == "__main__":
    roll = msgpack.decode(sys.stdin.buffer.read(), type=tuple[RollStarted, RollEnded | None, list[Segment]])
    sys.stdout.buffer.write(msgpack.encode(find(*roll)))
