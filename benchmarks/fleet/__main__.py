"""How long nodes wait for the hub, what they cost it, and whether its console still answers."""

import argparse
import multiprocessing
import sys
import tempfile
import time
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import httpx
import numpy as np
import psutil
from sqlalchemy import func, select

from benchmarks.commands import running_hub
from benchmarks.fleet.node import RECIPE, Plan, Tally, play
from hub.office import Office
from hub.settings import HubSettings
from hub.store.tables.records import RecordRow
from protocol.keys import KeyPair

MOST_P99_S = 1.0
# ZeroMQ allows a process 1,023 sockets, and a link takes three.
NODES_PER_PROCESS = 250
LONGEST_START_S = 300
PAGES = ("/", "/rolls/1")
LOGIN = {"name": "bench", "password": "only for this benchmark"}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.fleet", description=__doc__)
    parser.add_argument("--nodes", type=int, default=200)
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--segments-per-s", type=float, default=4)
    parser.add_argument("--backlog", type=int, default=0, help="old records that each node also has to send")
    parser.add_argument("--database-url", help="an empty PostgreSQL database, instead of SQLite")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        settings = HubSettings(Path(folder), options.database_url)
        with Office.open(settings) as office:
            keys = _enrol(office, options.nodes)
            with running_hub(settings.folder, options.database_url) as hub:
                plan = Plan(
                    hub.nodes_address,
                    office.public_key,
                    options.seconds,
                    options.segments_per_s,
                    options.backlog,
                )
                tallies = _load(psutil.Process(hub.pid), hub.console_url, plan, keys)
            with office.database.reading() as session:
                stored = session.scalar(select(func.count(RecordRow.id)))
        photos = len(list(Path(folder).glob("photos/*/*.jpg")))
    made = sum(tally.records_made + plan.backlog for tally in tallies)
    photos_made = sum(tally.photos_made for tally in tallies)
    print(f"Stored {stored} of {made} records, and {photos} of {photos_made} photos")
    p99_s = max(
        _report("Records", [wait for tally in tallies for wait in tally.record_waits_s]),
        _report("Photos", [wait for tally in tallies for wait in tally.photo_waits_s]),
    )
    if plan.backlog:
        print(f"The last node had caught up after {max(tally.caught_up_after_s for tally in tallies):.1f} s")
    if (stored, photos) != (made, photos_made) or p99_s >= MOST_P99_S:
        sys.exit("The hub did not keep up.")


def _enrol(office: Office, count: int) -> list[KeyPair]:
    office.add_user(LOGIN["name"], LOGIN["password"])
    keys = [KeyPair.generate() for _ in range(count)]
    for number, each in enumerate(keys):
        office.enrol(f"node-{number}", f"Line {number}", each.public)
        office.set_recipe(f"Line {number}", RECIPE.article, RECIPE.engine_id)
    return keys


def _load(hub: psutil.Process, console_url: str, plan: Plan, keys: list[KeyPair]) -> list[Tally]:
    numbered = list(enumerate(keys))
    shares = [numbered[at : at + NODES_PER_PROCESS] for at in range(0, len(keys), NODES_PER_PROCESS)]
    context = multiprocessing.get_context("spawn")
    with (
        context.Manager() as manager,
        ProcessPoolExecutor(len(shares), context) as pool,
        httpx.Client(base_url=console_url, trust_env=False, timeout=60) as browser,
    ):
        connected = manager.Barrier(len(shares) + 1, timeout=LONGEST_START_S)
        playing = [pool.submit(play, share, plan, connected) for share in shares]
        browser.post("/login", data=LOGIN)
        connected.wait()
        start_s = time.monotonic()
        before_s = _cpu_s(hub)
        page_waits_s: dict[str, list[float]] = {page: [] for page in PAGES}
        # The roll exists once its start mark is stored.
        while browser.get(PAGES[-1]).status_code == 404:
            time.sleep(0.5)
        while not all(each.done() for each in playing):
            for page, waits_s in page_waits_s.items():
                waits_s.append(browser.get(page).raise_for_status().elapsed.total_seconds())
                time.sleep(0.5)
        console_s, ingest_s = _cpu_s(hub) - before_s
        elapsed_s = time.monotonic() - start_s
        tallies = [tally for each in playing for tally in each.result()]
    for page, waits_s in page_waits_s.items():
        _report(f"Page {page}", waits_s)
    records = sum(tally.records_made + plan.backlog for tally in tallies)
    print(f"Ingest used {ingest_s / elapsed_s:.0%} of a core: {ingest_s / records * 1e6:.0f} µs a record")
    print(f"The console and grading used {console_s / elapsed_s:.0%} of a core")
    return tallies


def _cpu_s(hub: psutil.Process) -> "np.ndarray[tuple[int], np.dtype[np.float64]]":
    """Of the hub's own process, and of its children."""
    own_s, *children_s = (sum(each.cpu_times()[:2]) for each in (hub, *hub.children()))
    return np.array([own_s, sum(children_s)])


def _report(subject: str, waits_s: Sequence[float]) -> float:
    median_s, p99_s, most_s = np.percentile(waits_s, [50, 99, 100])
    print(f"{subject}: median {median_s:.3f} s, p99 {p99_s:.3f} s, longest {most_s:.3f} s, of {len(waits_s)}")
    return float(p99_s)


if __name__ == "__main__":
    main()
