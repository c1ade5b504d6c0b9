"""Following cloth through overlapping pictures, by its own motion."""

from collections import deque
from collections.abc import Iterator
from enum import Enum, auto

from engines.arrays import Image
from node.line.odometer import PAST_THE_START
from node.sources.frame import Frame
from node.sources.motion import Texture
from node.sources.placing import STRIDE_SHARE, Placer

UNMEASURED = "the cloth's motion up or down the picture cannot be measured"
FROZE = "frozen picture: it stopped dead, with no sign that the line did"

# A machine slows down before it stops. From above this speed, a dead stop is the camera's doing.
CRAWL_PX = 3
_SLOWED_TO_SHARE = 0.6
FROZEN_AFTER_PICTURES = 5
_STILL_PX = 0.3


class Fix(Enum):
    MEASURED = auto()
    # It matched no earlier picture, so the cloth is taken to have kept its speed.
    RECKONED = auto()
    # It matched only the one before, which was reckoned. How far the cloth went meanwhile is unknown.
    AFRESH = auto()


class Motion:
    """Measures each picture against a key picture, so that small errors do not add up."""

    def __init__(self, image: Image, guessed_px: float = 0.0) -> None:
        """`guessed_px` is the speed, for each picture, until one is measured."""
        self._rows_px = image.shape[0]
        # Each with how far up the picture the cloth had moved by then.
        self._key = self._latest = (Texture(image), 0.0)
        # The newest picture, if it did not match the key.
        self._stray: Texture | None = None
        self._speed_px = guessed_px
        self._steps_px: deque[float] = deque([0.0], maxlen=FROZEN_AFTER_PICTURES)
        self._still_pictures = 0
        self.up_px = 0.0

    @property
    def has_stopped_dead(self) -> bool:
        too_fast_px = max(CRAWL_PX, _SLOWED_TO_SHARE * max(self._steps_px))
        return self._still_pictures >= FROZEN_AFTER_PICTURES and self._steps_px[-1] > too_fast_px

    def follow(self, image: Image, pictures_on: int = 1) -> Fix:
        texture, fix = Texture(image), Fix.MEASURED
        moved_px = texture.rows_moved_since(self._key[0])
        # A later key may be in reach. But taking keys from cloth that only moves sideways would hide that.
        if moved_px is None and abs(self._latest[1] - self._key[1]) >= CRAWL_PX:
            self._key = self._latest
            moved_px = texture.rows_moved_since(self._key[0])
        if (
            moved_px is None
            and self._stray
            and (moved_px := texture.rows_moved_since(self._stray)) is not None
        ):
            self._key, fix = (self._stray, self.up_px), Fix.AFRESH
        if moved_px is None:
            self._stray = texture
            self.up_px += self._speed_px * pictures_on
            return Fix.RECKONED
        if self._stray is None or fix is Fix.AFRESH:
            self._note_speed((self._key[1] + moved_px - self.up_px) / pictures_on)
        self.up_px = self._key[1] + moved_px
        self._stray, self._latest = None, (texture, self.up_px)
        if abs(moved_px) >= self._rows_px * STRIDE_SHARE:
            self._key = self._latest
        return fix

    def _note_speed(self, speed_px: float) -> None:
        if abs(speed_px) > _STILL_PX:
            self._speed_px, self._still_pictures = speed_px, 0
            self._steps_px.append(abs(speed_px))
        else:
            self._still_pictures += 1
            if self._still_pictures >= FROZEN_AFTER_PICTURES:
                self._speed_px = 0.0


class Tracker:
    """A video's pictures, which may run either way and have no odometer but their own."""

    def __init__(self, name: str, image: Image) -> None:
        self._rows_px = image.shape[0]
        self._motion = Motion(image, guessed_px=self._rows_px)
        self._placer = Placer(self._rows_px)
        self._first = self._latest = (name, image, 0.0)
        # 1 for up the picture, -1 for down, and 0 until that is known.
        self._direction = 0
        self._skipped_px = 0.0

    def follow(self, name: str, image: Image) -> Iterator[Frame]:
        fix = self._motion.follow(image)
        up_px = self._motion.up_px
        if fix is not Fix.MEASURED:
            yield from self._settle_direction(self._latest[2])
        elif abs(up_px) >= self._rows_px * STRIDE_SHARE:
            yield from self._settle_direction(up_px)
        if fix is Fix.AFRESH:
            # All of it may be new.
            self._skipped_px += self._rows_px - (up_px - self._latest[2]) * self._direction
        self._latest = (name, image, up_px)
        if self._direction:
            yield from self._place(*self._latest, None if fix is Fix.MEASURED else UNMEASURED)

    def finish(self) -> Iterator[Frame]:
        name, image, up_px = self._latest
        yield from self._settle_direction(up_px)
        yield from (frame for frame in self._placer.release() if isinstance(frame, Frame))
        if self._at_px(up_px) < 0:
            yield self._frame(name, image, PAST_THE_START)
        elif self._motion.has_stopped_dead:
            yield self._frame(name, image, FROZE)

    def _settle_direction(self, up_px: float) -> Iterator[Frame]:
        if not self._direction:
            self._direction = -1 if round(up_px) < 0 else 1
            yield from self._place(*self._first)
            yield from self._place(*self._latest)

    def _at_px(self, up_px: float) -> int:
        return round(up_px * self._direction + self._skipped_px)

    def _place(self, name: str, image: Image, up_px: float, doubt: str | None = None) -> Iterator[Frame]:
        # No step is longer than a picture, so there is never a gap.
        placed = self._placer.place(self._frame(name, image, doubt), self._at_px(up_px))
        return (frame for frame in placed if isinstance(frame, Frame))

    def _frame(self, name: str, image: Image, doubt: str | None) -> Frame:
        return Frame(name, lambda: image, 0, self._direction < 0, doubt)
