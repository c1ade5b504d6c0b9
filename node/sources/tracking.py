"""Placing overlapping pictures by the cloth's own motion, so that each stretch is inspected once."""

from collections.abc import Iterator
from dataclasses import dataclass

from engines.arrays import Image
from node.sources.frame import Frame
from node.sources.motion import Texture

UNMEASURED = "the cloth's motion up or down the picture cannot be measured"
FROZE = "frozen picture: it stopped dead and never moved again"
PAST_THE_START = "the cloth ran backwards, past the start of the roll"

# A picture is passed on once the cloth has moved by this share of it. Those between add nothing.
STRIDE_SHARE = 1 / 4
# A machine slows down before it stops. From above this speed, a dead stop is the camera's doing.
CRAWL_PX = 3
FROZEN_AFTER_PICTURES = 5


@dataclass(frozen=True)
class _Picture:
    name: str
    image: Image
    texture: Texture


class Tracker:
    """Measures each picture against a key picture, so that slow motion is not lost to rounding."""

    def __init__(self, name: str, image: Image) -> None:
        self._rows_px = image.shape[0]
        self._key = self._latest = _Picture(name, image, Texture(image))
        # Held back until it is known which way the cloth runs: 1 for up the picture, -1 for down.
        self._first: _Picture | None = self._key
        self._direction = 0
        # The newest picture, if it did not match the key.
        self._stray: _Picture | None = None
        # How far the latest matched picture is from the key, and how far frames passed on reach beyond it.
        self._latest_up_px = self._covered_px = 0
        self._roll_px = 0
        self._speed_px = self._rows_px
        self._still_pictures = 0

    def follow(self, name: str, image: Image) -> Iterator[Frame]:
        picture = _Picture(name, image, Texture(image))
        up_px = picture.texture.rows_moved_since(self._key.texture)
        # A later key may be in reach. But taking keys from cloth that only moves sideways would hide that.
        advanced = abs(self._latest_up_px) >= self._rows_px * STRIDE_SHARE / 2
        if up_px is None and self._stray is None and advanced:
            yield from self._make_latest_the_key()
            up_px = picture.texture.rows_moved_since(self._key.texture)
        elif up_px is None and self._stray is not None:
            up_px = picture.texture.rows_moved_since(self._stray.texture)
            yield from self._pass_on_stray(self._stray, as_key=up_px is not None)
        if up_px is None:
            self._stray = picture
            return
        step_px = abs(up_px - self._latest_up_px)
        self._speed_px = step_px or self._speed_px
        self._still_pictures = 0 if step_px else self._still_pictures + 1
        self._stray, self._latest, self._latest_up_px = None, picture, up_px
        if abs(up_px) >= self._rows_px * STRIDE_SHARE:
            yield from self._make_latest_the_key()

    def finish(self) -> Iterator[Frame]:
        yield from self._pass_on_latest()
        if self._stray is not None:
            yield self._frame(self._stray, self._speed_px, UNMEASURED)
        elif self._covered_px > self._roll_px - self._rows_px:
            yield self._frame(self._latest, self._rows_px, PAST_THE_START)
        elif self._direction and self._still_pictures >= FROZEN_AFTER_PICTURES and self._speed_px > CRAWL_PX:
            yield self._frame(self._latest, self._speed_px, FROZE)

    def _make_latest_the_key(self) -> Iterator[Frame]:
        yield from self._pass_on_latest()
        self._covered_px -= self._latest_up_px * self._direction
        self._key, self._latest_up_px = self._latest, 0

    def _pass_on_latest(self) -> Iterator[Frame]:
        if not self._direction and self._latest_up_px:
            self._direction = 1 if self._latest_up_px > 0 else -1
        if self._first is not None:
            yield self._frame(self._first, self._rows_px)
            self._first = None
        new_px = self._latest_up_px * self._direction - self._covered_px
        if new_px > 0:
            yield self._frame(self._latest, new_px)
            self._covered_px += new_px

    def _pass_on_stray(self, stray: _Picture, *, as_key: bool) -> Iterator[Frame]:
        """Lost cloth is reckoned at the last known speed. Where counting starts afresh, all of it is new."""
        yield from self._pass_on_latest()
        yield self._frame(stray, self._rows_px if as_key else self._speed_px, UNMEASURED)
        if as_key:
            self._key = self._latest = stray
            self._latest_up_px = self._covered_px = 0
        else:
            self._covered_px += self._speed_px

    def _frame(self, picture: _Picture, new_px: int, doubt: str | None = None) -> Frame:
        new_px = min(new_px, self._rows_px)
        self._roll_px += new_px
        image = picture.image
        return Frame(picture.name, lambda: image, self._rows_px - new_px, self._direction < 0, doubt)
