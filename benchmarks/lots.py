"""How fast the hub is with one large lot: python -m benchmarks.lots [--pieces N]"""

import argparse
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from pathlib import Path

import httpx
import msgspec
from sqlalchemy import select

from hub.lots.counting import count_stale_lots
from hub.lots.lot import newest_lots
from hub.office import Office
from hub.settings import HubSettings
from hub.store.records import store_batch
from hub.store.tables.lines import NodeRow
from hub.web.server import Console
from protocol.keys import KeyPair
from protocol.limits import MOST_BATCH_ENTRIES
from protocol.messages import Batch, Entry
from protocol.piece.judgement import Judgement, Label
from protocol.recipe import Recipe
from protocol.records import Piece, Record, RollStarted

LOGIN = {"name": "bench", "password": "a password for the benchmark"}
TRIES = 5
BAD_ONE_IN, MISSING_ONE_IN = 50, 9_999
FLAWS = ("broken teeth", "split teeth", "stain")


def records(count: int) -> Iterator[Record]:
    yield RollStarted("lot", "L1", 0, 0, ("top",), Recipe("Coil", 1, "engine", material="zipper"))
    for number in (each for each in range(1, count + 1) if each % MISSING_ONE_IN):
        is_good = bool(number % BAD_ONE_IN)
        label = Label("good" if is_good else FLAWS[number % len(FLAWS)], is_good, 1.0 - is_good)
        yield Piece("lot", number, "good" if is_good else "bad", Judgement(None, label=label), "top")


def cpu_s(work: Callable[[], object]) -> float:
    began_s = time.process_time()
    work()
    return time.process_time() - began_s


def store(office: Office, count: int) -> None:
    packed = (msgspec.Raw(msgspec.msgpack.encode(record)) for record in records(count))
    entries = [Entry(sequence, 0.0, each) for sequence, each in enumerate(packed)]
    for first in range(0, len(entries), MOST_BATCH_ENTRIES):
        with office.database.writing() as session:
            batch = Batch("stream", 0.0, tuple(entries[first : first + MOST_BATCH_ENTRIES]))
            store_batch(session, session.scalars(select(NodeRow)).one(), batch)


def grade(office: Office) -> None:
    while True:
        with office.database.reading() as session:
            if newest_lots(session)[0].row.stale_since is None:
                return
        count_stale_lots(office.database)


def time_pages(client: httpx.Client, count: int) -> None:
    lot, piece = "/lots/1", f"/lots/1/pieces/{count // 2}"
    # Filters that match nothing read the most rows.
    filters = ("verdict=good", "flaw_class=none", "review=done")
    paths = ["/", "/lines/1", "/lots", lot, *(f"{lot}?{each}" for each in filters)]
    paths += [piece, f"{piece}?review=awaited", f"/api{lot}/pieces?limit=500", f"{lot}/pieces.csv"]
    asks = {path: partial(client.get, path) for path in paths}
    asks["a review"] = partial(client.post, f"/api{piece}/reviews", json={"action": "dismiss"})
    for name, ask in asks.items():
        ask().raise_for_status()
        tries = 1 if name.endswith(".csv") else TRIES
        print(f"{1000 * statistics.median(cpu_s(ask) for _ in range(tries)):7.0f} ms  {name}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pieces", type=int, default=100_000)
    count = parser.parse_args().pieces
    with (
        tempfile.TemporaryDirectory() as folder,
        Office.open(HubSettings(Path(folder), console_port=0)) as office,
    ):
        office.add_user(LOGIN["name"], LOGIN["password"])
        office.enrol("station", "Line 1", KeyPair.generate().public)
        print(f"One running lot of {count:,} zippers, in SQLite. Times are the processor's.")
        print(f"Stored {count / cpu_s(partial(store, office, count)):,.0f} pieces a second", flush=True)
        print(f"Graded {count / cpu_s(partial(grade, office)):,.0f} pieces a second", flush=True)
        with (
            closing(Console(office)) as console,
            httpx.Client(base_url=console.url, trust_env=False, timeout=120) as client,
        ):
            client.post("/login", data=LOGIN)
            time_pages(client, count)


if __name__ == "__main__":
    main()
