"""A few pictures from a camera, for somebody who is waiting for them."""

import time
from collections.abc import Generator
from contextlib import closing
from threading import Event

from engines.arrays import Image
from node.sources.cameras.camera import Camera
from node.sources.cameras.capture import Capture, Lost
from protocol.errors import InputError


def stills(camera: Camera, patience_s: float) -> Generator[Image, None, None]:
    """Whole frames, each taken after it was asked for. A lost camera is an error, and is not waited for."""
    with closing(camera.reports(Event())) as reports:
        asked_s = time.monotonic()
        for report in reports:
            if isinstance(report, Lost):
                raise InputError(f"{report.reason[0].upper()}{report.reason[1:]}.")
            if isinstance(report, Capture) and not report.rows_lost and report.at_s >= asked_s:
                yield report.load()
                asked_s = time.monotonic()
            elif time.monotonic() - asked_s > patience_s:
                raise InputError(
                    f"The camera gave no whole frame in {patience_s:g} s. Does it wait for a trigger?"
                )
