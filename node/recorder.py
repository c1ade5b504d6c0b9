"""The ordered step: turns every camera's screened frames into one roll's records."""

from collections.abc import Callable, Mapping, Sequence

from msgspec.structs import replace

from node.line.verdict import Listener, Verdict
from node.marks import Marks, RollOrder
from node.mount import Mount
from node.screening import Screening, Setup
from node.segments import Segmenter
from node.sources.frame import CountLost, Jump, Missed, printable
from node.track import Track
from protocol.geometry import UM_PER_M
from protocol.records import LengthFrom, RollStarted, Segment

BETWEEN_ROLLS = "no roll was started, so its article is not known"
OTHER_RECIPE = "its node was not running the roll's recipe"

# The hub refuses a segment of over a kilometre.
LONGEST_SKIP_UM = 100 * UM_PER_M


class Recorder:
    def __init__(
        self,
        mounts: Sequence[Mount],
        marks: Marks,
        *,
        other_cameras: Sequence[str] = (),
        simulated: bool = False,
        with_photos: bool = True,
        on_verdict: Callable[[], None] = lambda: None,
    ) -> None:
        """`other_cameras` are those of the line's other nodes."""
        self.marks = marks
        self.tracks = [
            Track(mount, Segmenter(marks.add_segment, with_photos=with_photos), marks.now.at_um)
            for mount in mounts
        ]
        self._cameras = (*(mount.name for mount in mounts), *other_cameras)
        self._simulated = simulated
        self._on_verdict = on_verdict
        self.listeners: list[Listener] = []
        self.length_from: LengthFrom = "frames"
        self.frames = 0
        # The last mark, and whether a roll with a number ran up to it. Cameras downstream reach it later.
        self._mark_um: int | None = None
        self._was_numbered = False

    @property
    def odometer_um(self) -> int:
        return max(track.mount.um(track.at_px) for track in self.tracks)

    @property
    def seen_um(self) -> int:
        """What has passed while this run was watching, from which the line's speed is reckoned."""
        return max(track.mount.um(track.seen_px) for track in self.tracks)

    @property
    def trouble(self) -> str | None:
        """Why some camera's latest cloth was not inspected. What all of them say is said once."""
        troubled = [track for track in self.tracks if track.trouble]
        if not troubled:
            return None
        names = [track.mount.name for track in troubled if track.trouble == troubled[0].trouble]
        whose = f" (camera {', '.join(names)})" if len(names) < len(self.tracks) else ""
        return f"{troubled[0].trouble}{whose}"

    def begin_source_roll(self, order: RollOrder | None, setup: Setup) -> None:
        self.marks.begin_source_roll()
        self.change_roll(order, setup)

    def end_source_roll(self) -> None:
        self.flush()
        self.marks.end_source_roll()

    def change_roll(self, order: RollOrder | None, setup: Setup, at_um: int | None = None) -> None:
        """With no order, any cloth that follows gets an unnumbered roll, and counts as uninspected.

        The mark lies at `at_um`, or else at the end of all that any camera has seen.
        """
        self.flush()
        self._mark_um = self.marks.now.at_um if at_um is None else at_um
        self._was_numbered = self.marks.open_order is not None
        self.marks.end_roll(at_um)
        for track in self.tracks:
            track.forget_trouble()
        if order is not None:
            self._start(order, setup, at_um)

    def open_lot(self, setup: Setup) -> RollStarted:
        """The lot that the next piece belongs to. If none is open, an unnumbered one starts."""
        if self.marks.now.roll is None:
            self._start(None, setup, None)
        assert self.marks.now.roll is not None
        return self.marks.now.roll

    def tick(self) -> None:
        for track in self.tracks:
            track.segmenter.close_if_due()

    def flush(self) -> None:
        for track in self.tracks:
            track.segmenter.close()

    def jump(self, jump: Jump) -> None:
        track = self.tracks[jump.camera]
        track.segmenter.close()
        track.at_px, track.run = jump.at_px, jump.run

    def lose_count(self, lost: CountLost) -> None:
        self.flush()
        if gap := self.marks.lose_count(self._cameras[0], printable(lost.reason)):
            self._tell(Verdict(gap, self.marks.now.roll))

    def skip(self, missed: Missed, setup: Setup) -> None:
        track = self.tracks[missed.camera]
        most_px = track.mount.rows_px(LONGEST_SKIP_UM)
        for done_px in range(0, missed.rows_px, most_px):
            if done_px:
                self.flush()
            self.add(
                Screening("", min(most_px, missed.rows_px - done_px), missed.reason, missed.camera), setup
            )
        # The node may be about to restart, and the next frame could make a segment too long.
        track.segmenter.close()
        if missed.is_old:
            track.seen_px -= missed.rows_px

    def add(self, screening: Screening, setup: Setup) -> None:
        """Takes a camera's next frame, once stage 2's answers are in."""
        track = self.tracks[screening.camera]
        from_um, to_um = track.mount.um(track.at_px), track.mount.um(track.at_px + screening.new_rows_px)
        otherwise = None if self._enter(from_um, to_um, setup) else BETWEEN_ROLLS
        stretch, sighted = track.judge(screening, setup, self.marks.epoch, otherwise)
        self.frames += 1
        if self.listeners:
            whole = replace(stretch, sightings=tuple(each.sighting for each in sighted))
            self._tell(Verdict(whole, self.marks.now.roll, screening.taken_at_s, screening.frame))
        track.segmenter.add(stretch, sighted)
        if len(self.tracks) > 1:
            self.tick()
        self._on_verdict()

    def add_other(self, segment: Segment, photos: Mapping[str, bytes], setup: Setup) -> None:
        """Takes a segment from another of the line's nodes."""
        is_numbered = self._enter(segment.from_um, segment.to_um, setup)
        segment, roll = replace(segment, epoch=self.marks.epoch), self.marks.now.roll
        if segment.uninspected_reason is None and not is_numbered:
            segment = replace(segment, uninspected_reason=BETWEEN_ROLLS)
        elif roll and segment.from_um >= roll.at_um and segment.engine_id != roll.recipe.engine_id:
            segment, photos = segment.stand_in(segment.uninspected_reason or OTHER_RECIPE), {}
        self._tell(Verdict(segment, roll))
        self.marks.add_segment(segment, photos)

    def _enter(self, from_um: int, to_um: int, setup: Setup) -> bool:
        """Sees that this cloth is on a roll, and says whether any of it is on one with a number."""
        mark_um = from_um if self._mark_um is None else self._mark_um
        if self.marks.now.roll is None and to_um > mark_um:
            self._start(None, setup, self._mark_um)
        is_numbered = to_um > mark_um and self.marks.open_order is not None
        return is_numbered or (from_um < mark_um and self._was_numbered)

    def _tell(self, verdict: Verdict) -> None:
        for listener in self.listeners:
            listener(verdict)

    def _start(self, order: RollOrder | None, setup: Setup, at_um: int | None) -> None:
        for track in self.tracks:
            track.begin_roll()
        order = order and order._replace(number=printable(order.number))
        self.marks.start_roll(
            order,
            self._cameras,
            setup.recipe,
            simulated=self._simulated,
            length_from=self.length_from,
            at_um=at_um,
        )
