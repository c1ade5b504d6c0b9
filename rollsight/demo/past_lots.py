"""A station's last few lots. Their pieces are generated, and the station's own engine judges them."""

from collections.abc import Iterator, Mapping
from functools import partial

from msgspec.structs import replace

from hub.office import Office
from node.pieces.simulated import SimulatedPieces
from node.sources.frame import Frame, Roll, Stopping
from node.standalone import inspect_lot
from protocol.records import Piece, Record, RollEnded
from rollsight.demo.history import Scribe
from rollsight.demo.mill import Line

# How many pieces each lot has, oldest first. A hide takes far longer to draw and to judge.
PAST_LOTS = {"leather": (6,), "zipper": (40, 60)}
# Far from where the live station starts.
FIRST_INDEX = 10**6


class _PastLot:
    live = False
    simulated = True

    def __init__(self, simulation: SimulatedPieces, number: str, indexes: range) -> None:
        self.shape: tuple[int, ...] = simulation.shape
        frames = (Frame(f"simulated#{index}", partial(simulation.draw, index)) for index in indexes)
        self._roll = Roll(number, frames)

    def rolls(self, stopping: Stopping) -> Iterator[Roll]:
        yield self._roll


def run_lots(office: Office, line: Line, simulation: SimulatedPieces) -> None:
    scribe, sizes = Scribe(office, line), PAST_LOTS[simulation.material]
    for epoch, size in enumerate(sizes, 1):
        first = epoch * FIRST_INDEX
        lot = _PastLot(simulation, f"{line.article[0]}-{200 + epoch}", range(first, first + size))
        scribe.store(_records_of(lot, epoch, office, line, scribe), days_ago=len(sizes) - epoch + 0.5)


def _records_of(lot: _PastLot, epoch: int, office: Office, line: Line, scribe: Scribe) -> list[Record]:
    pieces = []

    def take(piece: Piece, photos: Mapping[str, bytes]) -> None:
        pieces.append(piece)
        for name, jpeg in photos.items():
            office.photos.store(name, memoryview(jpeg))

    started, _ = inspect_lot(lot, line.engine, scribe.recipe, line.camera.mm_per_px, take, with_photos=True)
    ended = RollEnded(started.roll_id, epoch, len(pieces), len(pieces))
    return [replace(started, epoch=epoch), *pieces, ended]
