"""A look at the frames as they go by, for the live picture, samples and calibration. It copies nothing."""

from threading import Condition
from typing import NamedTuple

from engines.arrays import Image
from node.continuity import Cloth, Continuity, fingerprint
from node.screening import Setup


class Glimpse(NamedTuple):
    image: Image
    setup: Setup
    # It was inspected, and nothing in it was flagged.
    is_clean: bool
    camera: int = 0
    # A piece is shown once, and its picture may be of any size.
    is_piece: bool = False


class Tap:
    def __init__(self) -> None:
        self._changed = Condition()
        self.latest: Glimpse | None = None

    def show(self, glimpse: Glimpse) -> None:
        with self._changed:
            self.latest = glimpse
            self._changed.notify_all()

    def after(self, last: Glimpse | None, wait_s: float) -> Glimpse | None:
        with self._changed:
            return self.latest if self._changed.wait_for(lambda: self.latest is not last, wait_s) else None


class FreshCloth:
    """Frames from now on, as fast as they are asked for. Cloth that stands still is given only once."""

    def __init__(self, tap: Tap) -> None:
        self._tap = tap
        self._last = tap.latest
        self._continuity = Continuity()

    def next(self, wait_s: float) -> Glimpse | None:
        if (glimpse := self._tap.after(self._last, wait_s)) is None:
            return None
        self._last, image = glimpse, glimpse.image
        if glimpse.is_piece:
            return glimpse
        is_repeat = self._continuity.is_repeat(Cloth(0, image.shape[1], 0, fingerprint(image)))
        return None if is_repeat else glimpse
