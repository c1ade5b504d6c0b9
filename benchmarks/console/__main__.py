"""Times pages and API calls on two stores, of which one holds ten times as much of everything."""

import argparse
import random
import shutil
import sys
import tempfile
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

import httpx

from benchmarks.big_lots import add_lots
from benchmarks.big_store import fill
from benchmarks.console.live import time_a_running_hub
from benchmarks.console.reads import read_everything
from benchmarks.console.visit import Visit
from benchmarks.console.writes import write_everything
from hub.office import Office
from hub.service import collect_garbage_less_often
from hub.settings import HubSettings
from hub.web.app import all_routers, routes_of
from hub.web.server import Console
from protocol.piece.judgement import MOST_FLAWS

LIMIT_MS = 300
TIMES = 10
MOST_TIMES_SLOWER = 15


class Size(NamedTuple):
    # And as many zippers in one lot.
    rolls: int
    long_roll_m: int = 2_000
    flaws_in_a_hide: int = MOST_FLAWS


def store_of(size: Size, seed: int, stores: Path) -> Path:
    folder = stores / f"{size.rolls}-rolls-seed-{seed}"
    if not folder.exists():
        print(f"Filling {folder}", file=sys.stderr, flush=True)
        with Office.open(HubSettings(folder)) as office:
            fill(office, size.rolls, size.long_roll_m, seed)
            add_lots(office, size.rolls, size.flaws_in_a_hide, seed)
    return folder


def visit_to(store: Path, size: Size, only: str) -> Visit:
    """To a copy, so that the store can be used again."""
    print(f"Timing {store}", file=sys.stderr, flush=True)
    with (
        tempfile.TemporaryDirectory() as scratch,
        Office.open(HubSettings(shutil.copytree(store, Path(scratch, "hub")), console_port=0)) as office,
        closing(Console(office)) as console,
        httpx.Client(base_url=console.url, trust_env=False, timeout=600) as client,
    ):
        collect_garbage_less_often()
        visit = Visit(client)
        engine = next(store.glob("engines/*.engine"))
        visit.ids["engine_id"] = engine.stem
        read_everything(visit, only)
        if not only:
            write_everything(visit, size.long_roll_m, engine.read_bytes())
    return visit


def compare(small: Visit, large: Visit) -> None:
    print("| Request | Small, ms | Large, ms | Times | Large, first try |\n|---|---|---|---|---|")
    both = sorted(small.times_ms.keys() & large.times_ms, key=lambda name: -large.times_ms[name])
    times = {name: large.times_ms[name] / small.times_ms[name] for name in both}
    for name in both:
        both_ms = f"{small.times_ms[name]:.0f} | {large.times_ms[name]:.0f}"
        print(f"| `{name}` | {both_ms} | {times[name]:.1f} | {large.first_ms[name]:.0f} |")
    slow = sum(large.times_ms[name] > LIMIT_MS for name in both if name not in large.files)
    growing = sum(each > MOST_TIMES_SLOWER for each in times.values())
    print(f"\nOf {len(both)}, {growing} grew over {MOST_TIMES_SLOWER} times.")
    print(f"Downloads apart, {slow} took over {LIMIT_MS} ms.")
    for name, cause in (small.refused | large.refused).items():
        if name not in both:
            print(f"Refused: {name}: {cause}")


def list_untried(visit: Visit) -> None:
    tried = {" ".join(name.split()[:2]).partition("?")[0] for name in (*visit.times_ms, *visit.refused)}
    routes = {
        f"{method} {route.path}" for route in routes_of(all_routers()) for method in route.methods or ()
    }
    api = sorted(route for route in routes - tried if " /api/" in route)
    print(f"Not tried: {len(routes - tried) - len(api)} forms", *api, sep=", ")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rolls", type=int, default=100_000, help="In the large store, from 10,000.")
    parser.add_argument("--seed", type=int, default=random.randrange(10**6), help="By default, a new one.")
    parser.add_argument("--folder", type=Path, help="Keep the stores here, to use them again with that seed.")
    parser.add_argument("--only", default="", help="Time only the GET addresses with this in them.")
    parser.add_argument(
        "--live", action="store_true", help="Also run a whole hub, and pan a map in Chromium."
    )
    options = parser.parse_args()
    large = Size(options.rolls)
    small = Size(*(each // TIMES for each in large))
    with tempfile.TemporaryDirectory() as scratch:
        stores = {
            size: store_of(size, options.seed, options.folder or Path(scratch)) for size in (small, large)
        }
        # The first visit pays for imports and templates.
        _, *visits = (visit_to(stores[size], size, options.only) for size in (small, small, large))
        print(f"Seed {options.seed}.\n")
        compare(*visits)
        if not options.only:
            list_untried(visits[-1])
        if options.live:
            time_a_running_hub(stores[large])


if __name__ == "__main__":
    main()
