"""Two running lots for a big store, sent as their stations would: one of zippers, and one of hides."""

import math
import random
from collections.abc import Iterable, Iterator

import msgspec
from sqlalchemy import select

from hub.lots.counting import count_stale_lots
from hub.lots.lot import newest_lots
from hub.office import Office
from hub.store.records import store_batch
from hub.store.tables.lines import NodeRow
from protocol.geometry import PixelBox
from protocol.keys import KeyPair
from protocol.limits import MOST_BATCH_ENTRIES
from protocol.messages import Batch, Entry
from protocol.piece.judgement import Flaw, Hide, Judgement, Label, Ring
from protocol.recipe import Recipe
from protocol.records import Piece, Record, RollStarted

BAD_ONE_IN, MISSING_ONE_IN = 50, 9_999
ZIPPER_FLAWS, HIDE_FLAWS = ("broken teeth", "split teeth", "stain"), ("cut", "fold", "poke")
ZIPPERS_A_HIDE = 100
USUAL_HIDE_FLAWS = 6
HIDE_RADIUS_PX = 2_000


def add_lots(office: Office, zippers: int, first_hides_flaws: int, seed: int) -> None:
    _send(office, "zippers", _zippers(zippers))
    _send(office, "hides", _hides(zippers // ZIPPERS_A_HIDE, first_hides_flaws, random.Random(seed)))
    while True:
        with office.database.reading() as session:
            if all(lot.row.stale_since is None for lot in newest_lots(session)):
                return
        count_stale_lots(office.database)


def _send(office: Office, station: str, records: Iterable[Record]) -> None:
    office.enrol(station, station.capitalize(), KeyPair.generate().public)
    packed = (msgspec.Raw(msgspec.msgpack.encode(record)) for record in records)
    entries = [Entry(sequence, 0.0, each) for sequence, each in enumerate(packed)]
    for first in range(0, len(entries), MOST_BATCH_ENTRIES):
        with office.database.writing() as session:
            batch = Batch(station, 0.0, tuple(entries[first : first + MOST_BATCH_ENTRIES]))
            store_batch(session, session.scalars(select(NodeRow).filter_by(name=station)).one(), batch)


def _zippers(count: int) -> Iterator[Record]:
    yield RollStarted("zippers", "L1", 0, 0, ("top",), Recipe("Coil", 1, "engine", material="zipper"))
    for number in (each for each in range(1, count + 1) if each % MISSING_ONE_IN):
        is_good = bool(number % BAD_ONE_IN)
        label = Label("good" if is_good else ZIPPER_FLAWS[number % len(ZIPPER_FLAWS)], is_good, 1.0 - is_good)
        yield Piece("zippers", number, "good" if is_good else "bad", Judgement(None, label=label), "top")


def _hides(count: int, first_hides_flaws: int, rng: random.Random) -> Iterator[Record]:
    yield RollStarted("hides", "L2", 0, 0, ("top",), Recipe("Calf", 1, "engine", material="leather"))
    outline = _ring(HIDE_RADIUS_PX, HIDE_RADIUS_PX, HIDE_RADIUS_PX, 500)
    side_px, area_px = 2 * HIDE_RADIUS_PX, round(math.pi * HIDE_RADIUS_PX**2)
    for number in range(1, count + 1):
        flaws = tuple(_flaw(rng) for _ in range(first_hides_flaws if number == 1 else USUAL_HIDE_FLAWS))
        judgement = Judgement(None, Hide(0.5, outline, area_px, flaws))
        yield Piece("hides", number, "good", judgement, "top", width_px=side_px, height_px=side_px)


def _flaw(rng: random.Random) -> Flaw:
    x, y = (HIDE_RADIUS_PX // 2 + rng.randrange(HIDE_RADIUS_PX) for _ in range(2))
    box = PixelBox(x - 20, y - 20, x + 20, y + 20)
    return Flaw(rng.choice(HIDE_FLAWS), 0.9, box, 1_250, _ring(x, y, 20, 24))


def _ring(x: int, y: int, radius_px: int, corners: int) -> Ring:
    angles = (math.tau * corner / corners for corner in range(corners))
    return tuple((x + round(radius_px * math.cos(a)), y + round(radius_px * math.sin(a))) for a in angles)
