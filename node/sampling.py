"""Sends the hub frames when it asks: whole ones to learn from, and a small live picture."""

import logging
import math
from threading import Event

import cv2

from engines.arrays import Image
from node.errand import Errand, errand_to
from node.photos import as_jpeg
from node.settings import Peer
from node.tap import FreshCloth, Glimpse, Tap
from protocol.errors import InputError
from protocol.keys import KeyPair
from protocol.messages import Picture
from protocol.transfers import MOST_SAMPLE_FRAMES, PIECE_BYTES, FramePiece, PieceTaken, Sample

log = logging.getLogger(__name__)

TICK_S = 0.25
REST_AFTER_A_FAILURE_S = 3.0
PICTURE_SIDE_PX = 1_280


class Viewfinder:
    """Nothing is encoded unless somebody watches, and a frame is sent only once."""

    def __init__(self, tap: Tap) -> None:
        self._tap = tap
        self._sent: Glimpse | None = None

    def picture(self, is_watched: bool) -> Picture | None:
        sent, self._sent = self._sent, self._tap.latest if is_watched else None
        if self._sent is None or self._sent is sent:
            return None
        return Picture(as_jpeg(self._sent.image, PICTURE_SIDE_PX))


class Sampler:
    """A service. It holds one frame at a time, so a sample is as spread out as the link is slow."""

    def __init__(self, tap: Tap, hub: Peer, keys: KeyPair, mm_per_px: float) -> None:
        self._tap = tap
        self._hub = hub
        self._keys = keys
        self._mm_per_px = mm_per_px
        self._stopping = Event()
        self.wanted: Sample | None = None

    def run(self) -> None:
        done = None
        while not self._stopping.wait(TICK_S):
            if (sample := self.wanted) is None:
                done = None
            elif sample != done:
                try:
                    with errand_to(self._hub, self._keys, PieceTaken, self._stopping) as hub:
                        self._send(sample, hub)
                    done = sample
                except InputError as error:
                    log.warning("Cannot send frames to the hub: %s", error)
                    self._stopping.wait(REST_AFTER_A_FAILURE_S)

    def stop(self) -> None:
        self._stopping.set()

    def _send(self, sample: Sample, hub: Errand[PieceTaken]) -> None:
        cloth, sent, frames = FreshCloth(self._tap), 0, 1
        while sent < frames and self.wanted == sample and not self._stopping.is_set():
            if (glimpse := cloth.next(TICK_S)) and (glimpse.is_clean or not sample.clean_only):
                frames = _frames_for(sample, glimpse.image)
                png = cv2.imencode(".png", glimpse.image)[1].tobytes()
                for offset in range(0, len(png), PIECE_BYTES):
                    content = png[offset : offset + PIECE_BYTES]
                    piece = FramePiece(sample.id, sent, frames, self._mm_per_px, offset, len(png), content)
                    if refusal := hub.ask(piece).refusal:
                        raise InputError(refusal)
                sent += 1


def _frames_for(sample: Sample, frame: Image) -> int:
    return min(max(math.ceil(sample.pixels / math.prod(frame.shape[:2])), 1), MOST_SAMPLE_FRAMES)
