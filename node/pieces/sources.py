"""From files or a camera to a source that gives one frame for each piece."""

import itertools
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from engines.vision.images import ImageError
from node.marks import Marks
from node.pieces.scanning import Scanner
from node.pieces.settings import Arrive
from node.pieces.triggers import Sensor, by_frame
from node.pieces.viewing import Viewer
from node.sources.camera import Resumed
from node.sources.cameras.camera import Camera
from node.sources.cameras.capture import Capture, Lost, Report
from node.sources.files import is_video, open_files
from node.sources.frame import CountLost, Frame, Passing, Roll, Source, Stopping
from node.sources.live import LiveSource
from node.sources.replay import SUFFIX as TAPE_SUFFIX
from node.sources.simulated import NODE_DOWN
from protocol.errors import InputError

NO_FRAME_YET = "the camera has given no frame yet"
# Image files have no times, so a folder is taken for a video of this rate.
FOLDER_FRAMES_PER_S = 25


class Transformed:
    """Another source, with something made of each roll's frames."""

    def __init__(
        self, source: Source, made: Callable[[Iterator[Passing], Stopping], Iterator[Passing]]
    ) -> None:
        self._source, self._made = source, made
        self.shape, self.live, self.simulated = source.shape, source.live, source.simulated

    def rolls(self, stopping: Stopping) -> Iterator[Roll]:
        return (Roll(roll.number, self._made(roll.frames, stopping)) for roll in self._source.rolls(stopping))


def open_piece_files(path: Path, arrive: Arrive) -> Source:
    """A folder, an image or a video, as one lot."""
    if path.suffix == TAPE_SUFFIX:
        raise InputError(f"{path} is a tape of cloth, and this engine judges pieces.")

    def pieces_in(frames: Iterator[Passing], stopping: Stopping) -> Iterator[Passing]:
        heeded = itertools.takewhile(lambda _: not stopping.is_set(), frames)
        if arrive == "scan":
            return Scanner().pieces_in(heeded)
        reports = _video_reports(path, stopping) if is_video(path) else _folder_reports(heeded, files.shape)
        return Viewer().pieces_in(reports) if arrive == "view" else by_frame(reports)

    files = open_files(path)
    return Transformed(files, pieces_in)


def _folder_reports(frames: Iterable[Passing], shape: tuple[int, ...]) -> Iterator[Report]:
    for number, frame in enumerate(each for each in frames if isinstance(each, Frame)):
        yield Capture(frame.load, shape, number / FOLDER_FRAMES_PER_S, number, name=frame.name)


def _video_reports(path: Path, stopping: Stopping) -> Iterator[Report]:
    from node.sources.video import pictures_of

    at_s = 0.0
    try:
        for number, (name, image, at_s) in enumerate(pictures_of(path)):
            yield Capture(image.view, image.shape, at_s, number, name=name)
            if stopping.is_set():
                return
    except ImageError as error:
        yield Lost(at_s, str(error).rstrip("."))


class PieceCamera:
    """A live camera. Its `LiveSource` places the frames only where pieces are scanned."""

    live = True
    simulated = False

    def __init__(self, placed: LiveSource, name: str, arrive: Arrive, sensor: Sensor) -> None:
        self._placed, self._name, self._arrive, self._sensor = placed, name, arrive, sensor
        self._viewer = Viewer()
        self._lost: str | None = None
        self.cameras = placed.cameras
        self.shape = placed.shape

    @property
    def trouble(self) -> str | None:
        """Why pieces may be passing unseen."""
        # A triggered camera says nothing until a piece comes.
        is_awaited = self._arrive in ("sensor", "view") and self.cameras[0].latest is None
        return self.loss or (NO_FRAME_YET if is_awaited else self._viewer.trouble or self._sensor.trouble)

    @property
    def loss(self) -> str | None:
        """Of the camera, or of the encoder."""
        return self._lost or self._placed.trouble

    def rolls(self, stopping: Stopping) -> Iterator[Roll]:
        spotters = {"frame": by_frame, "sensor": self._sensor.pieces_in, "view": self._viewer.pieces_in}
        for roll in self._placed.rolls(stopping):
            if self._arrive == "scan":
                yield Roll(roll.number, Scanner().pieces_in(roll.frames))
            else:
                yield Roll(roll.number, spotters[self._arrive](self._reports(self.cameras[0], stopping)))

    def _reports(self, camera: Camera, stopping: Stopping) -> Iterator[Report]:
        with closing(camera.reports(stopping)) as reports:
            for report in reports:
                self._lost = report.reason if isinstance(report, Lost) else None
                if isinstance(report, Capture) and not report.name:
                    report = replace(report, name=f"{self._name}#{report.number}")
                yield report
                if self._placed.has_ended():
                    return


class ResumedLots(Resumed):
    """Files go on after the pieces that are recorded. A belt has run on unseen."""

    def __init__(self, source: Source, marks: Marks) -> None:
        super().__init__(source, marks.now.rolls_ended, 0)
        self._recorded, self._is_lot_open = marks.into_roll_um, marks.open_order is not None

    def _unrecorded(self, frames: Iterator[Passing]) -> Iterator[Passing]:
        if self.live:
            return itertools.chain([CountLost(NODE_DOWN)] if self._is_lot_open else [], frames)
        return itertools.islice(frames, self._recorded, None)
