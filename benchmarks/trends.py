"""How quickly the trends page answers with the totals of 100,000 rolls and 10 million flaws."""

import random
import statistics
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from datetime import date, timedelta
from functools import partial
from itertools import groupby
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx
from sqlalchemy import select
from sqlalchemy.orm import Session

from hub.office import Office
from hub.settings import HubSettings
from hub.store.tables.rolls import ClassTotalRow, RollRow
from hub.store.tables.trends import Count, CountedRollRow
from hub.trends.counting import change_totals, count_of
from hub.trends.reading import MOST_DAYS
from hub.trends.shifts import QUARTERS, set_shifts
from hub.web.server import Console

ROLLS = 100_000
CLASSES = [f"class {number}" for number in range(20)]
RUNS = 5


def count_stored_rolls(session: Session) -> None:
    """Fills empty daily totals from rolls and class totals that were put straight into their tables."""
    totals = session.execute(select(*ClassTotalRow.__table__.columns).order_by(ClassTotalRow.roll_id))
    classes = {
        roll_id: {row.flaw_class: (row.defects, row.points) for row in rows}
        for roll_id, rows in groupby(totals, lambda row: row.roll_id)
    }
    uncounted = select(RollRow).where(RollRow.id.not_in(select(CountedRollRow.roll_id)))
    rolls = session.scalars(uncounted.execution_options(yield_per=1_000))
    change_totals(session, (count_of(roll, classes.get(roll.id, {})) for roll in rolls if not roll.is_open))


def _one_day(chance: random.Random, day: date) -> Iterator[Count]:
    """A hard case: all the rolls fall in one year, and few on a day share an article or a loom."""
    for _ in range(ROLLS // MOST_DAYS + 1):
        names = {
            "mill": "",
            "article": f"Article {chance.randrange(300)}",
            "line": f"Line {chance.randrange(8)}",
            "loom": f"Loom {chance.randrange(200)}",
            "shift": chance.choice(QUARTERS),
        }
        classes = dict.fromkeys(chance.sample(CLASSES, 5), (20, 30))
        yield Count(day.toordinal(), names, chance.randrange(500, 1_500) * 1_000_000, classes)


def _median_ms(job: Callable[[], object]) -> float:
    def once() -> float:
        began_s = time.perf_counter()
        job()
        return 1_000 * (time.perf_counter() - began_s)

    return statistics.median(once() for _ in range(RUNS))


def main() -> None:
    chance = random.Random(1)
    first = date.today() - timedelta(MOST_DAYS - 1)
    with TemporaryDirectory() as folder, Office.open(HubSettings(Path(folder), console_port=0)) as office:
        office.add_user("bench", "only a benchmark")
        with office.database.writing() as session:
            set_shifts(session, "bench", [("Early", "06:00"), ("Late", "14:00"), ("Night", "22:00")])
            for index in range(MOST_DAYS):
                change_totals(session, _one_day(chance, first + timedelta(index)))
        with (
            closing(Console(office)) as console,
            httpx.Client(base_url=console.url, trust_env=False) as client,
        ):
            client.post("/login", data={"name": "bench", "password": "only a benchmark"})

            def fetch(address: str) -> None:
                client.get(address).raise_for_status()

            print(f"{'ms':32}{'30 days':>10}{'366 days':>10}")
            for query in (
                "",
                "class=class 3",
                "only=article&name=Article 7",
                "only=shift&name=Night",
                "in_full=loom",
            ):
                times_ms = (
                    _median_ms(partial(fetch, f"/trends?{query}{more}")) for more in ("", f"&first={first}")
                )
                print(f"{query or 'whole mill':32}", *(f"{ms:10.0f}" for ms in times_ms), sep="")


if __name__ == "__main__":
    main()
