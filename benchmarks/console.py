"""How fast the console is with a full store: python -m benchmarks.console [--rolls N] [--folder DIR]"""

import argparse
import re
import shutil
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from datetime import date, timedelta
from functools import partial
from pathlib import Path

import httpx
from playwright.sync_api import Page, sync_playwright
from sqlalchemy import func, select, update

from benchmarks.big_store import LONG_ARTICLE, LONG_ROLL_ID, USUAL_ROLL_ID, fill
from benchmarks.commands import running_hub
from hub.office import Office
from hub.roles import Role
from hub.settings import HubSettings
from hub.store.tables.rolls import DefectRow, RollRow
from hub.web.app import all_routers, routes_of

LOGIN = {"name": "bench", "password": "a password for the benchmark"}
LIMIT_MS = 300
TRIES = 5
BUSY_TRIES = 40
PAN_FRAMES = 180

# Filters that match nothing read the most rows.
SEARCHES = (
    "find=nothing+has+this",
    "find=r-18",
    "verdict=incomplete&line=Line+3",
    "state=signed&until=2001-01-01",
)

# What routes with these endings must be given.
NEEDED = {
    "/rehearsal": "false_alarms_per_100_m2=0.1",
    "/retraining/article": f"name={LONG_ARTICLE}",
    **dict.fromkeys(("/retraining-policy", "/registry", "/data-sets"), f"article={LONG_ARTICLE}"),
}

# Moves the map as a drag does, once a frame, and notes how long each frame and each painting took.
PAN = """async ([spanUm, frames]) => {
  const [gaps, paints, paint] = [[], [], rollMap.paint];
  rollMap.paint = () => {
    const began = performance.now();
    paint.call(rollMap);
    paints.push(performance.now() - began);
  };
  let last = await new Promise(requestAnimationFrame);
  for (let frame = 0; frame < frames; frame++) {
    rollMap.look((frame / frames) * Math.min(rollMap.whole - spanUm, 2 * spanUm), spanUm);
    const now = await new Promise(requestAnimationFrame);
    gaps.push(now - last);
    last = now;
  }
  rollMap.paint = paint;
  return [gaps, paints];
}"""


def make_store(folder: Path, rolls: int) -> None:
    with Office.open(HubSettings(folder)) as office:
        with office.database.reading() as session:
            is_new = session.scalar(select(RollRow.id).limit(1)) is None
        if is_new:
            office.add_user(LOGIN["name"], LOGIN["password"], Role.ADMIN)
            fill(office, rolls)
        with office.database.reading() as session:
            held = [session.scalar(select(func.count()).select_from(table)) for table in (RollRow, DefectRow)]
    print(f"{held[0]:,} rolls and {held[1]:,} defects in {folder}", flush=True)


def addresses(client: httpx.Client) -> Iterator[str]:
    """Every GET route of the app. A roll's and an article's are tried on the long roll and on a usual one."""
    photo = client.get(f"/api/rolls/{LONG_ROLL_ID}/flaws").json()["items"][0]["photo"]
    for route in routes_of(all_routers()):
        if "GET" in (route.methods or ()):
            path = route.path.replace("/photos/{sha256}", photo)
            path += next((f"?{query}" for end, query in NEEDED.items() if path.endswith(end)), "")
            has_two = "{roll_id}" in path or "{article_id}" in path
            for row_id in (LONG_ROLL_ID, USUAL_ROLL_ID) if has_two else (1,):
                yield re.sub(r"{[^}]+}", str(row_id), path)
    yield from (f"/rolls?{search}" for search in SEARCHES)
    yield f"/api/rolls/{LONG_ROLL_ID}/flaws?limit=500"
    yield "/api/rolls?limit=500"
    yield f"/articles/{LONG_ROLL_ID}/rehearsal?false_alarms_per_100_m2=100000"
    yield "/admin/changes?find=nothing+has+this"
    yield f"/trends?first={date.today() - timedelta(days=365)}"
    yield f"/rolls/{LONG_ROLL_ID}/cut-plan?most_joins=10"


def timed(name: str, ask: Callable[[], httpx.Response]) -> float | None:
    """The median in milliseconds. None for a refusal, and for a file, which is no page."""
    times_ms = []
    for _ in range(TRIES):
        began_s = time.perf_counter()
        response = ask()
        times_ms.append(1000 * (time.perf_counter() - began_s))
        is_page = response.is_success and "Content-Disposition" not in response.headers
        if not is_page:
            break
    median_ms = statistics.median(times_ms)
    remark = "a file" if response.is_success else f"answered {response.status_code}"
    if is_page:
        remark = "OVER THE LIMIT" if median_ms > LIMIT_MS else ""
    print(f"{median_ms:7.0f} ms, worst {max(times_ms):5.0f}  {name}  {remark}".rstrip(), flush=True)
    return median_ms if is_page else None


def time_the_hub(client: httpx.Client, only: str) -> None:
    asks = {path: partial(client.get, path) for path in addresses(client) if only in path}
    roll = f"/api/rolls/{LONG_ROLL_ID}"
    flaws = iter(client.get(f"{roll}/flaws?status=unreviewed").json()["items"])
    medians = {name: timed(name, ask) for name, ask in asks.items()}
    medians["a review"] = timed(
        "dismiss a flaw on the long roll",
        lambda: client.post(f"{roll}/reviews", json={"action": "dismiss", "flaws": [next(flaws)["id"]]}),
    )
    medians["an undo"] = timed("undo that", lambda: client.post(f"{roll}/undo", json={}))
    pages = {name: median_ms for name, median_ms in medians.items() if median_ms is not None}
    slowest = max(pages, key=pages.__getitem__)
    over = sum(median_ms > LIMIT_MS for median_ms in pages.values())
    print(f"{over} of {len(pages)} over {LIMIT_MS} ms. Slowest: {slowest}, {pages[slowest]:.0f} ms")


def time_while_regrading(client: httpx.Client, folder: Path) -> None:
    """As if the long roll were still on the line: the hub reads its segments again and again."""
    touch = update(RollRow).filter_by(id=LONG_ROLL_ID).values(revision=RollRow.revision + 1, stale_since=0)
    times_ms: dict[str, list[float]] = {
        path: [] for path in ("/rolls", f"/rolls/{USUAL_ROLL_ID}", f"/rolls/{LONG_ROLL_ID}")
    }
    with Office.open(HubSettings(folder)) as office:
        for _ in range(BUSY_TRIES):
            with office.database.writing() as session:
                session.execute(touch)
            for path, own_ms in times_ms.items():
                time.sleep(0.1)
                own_ms.append(1000 * client.get(path).elapsed.total_seconds())
    for path, own_ms in times_ms.items():
        print(
            f"{statistics.median(own_ms):7.0f} ms, worst {max(own_ms):5.0f}  {path}, while the long roll runs"
        )


def time_the_map(page: Page, url: str) -> None:
    page.request.post(f"{url}/login", form=dict(LOGIN))
    # So that starting the browser is not counted.
    page.goto(f"{url}/rolls/{USUAL_ROLL_ID}")
    page.goto(f"{url}/rolls/{LONG_ROLL_ID}")
    drawn_ms = page.evaluate("performance.getEntriesByType('navigation')[0].domContentLoadedEventEnd")
    print(f"The long roll's map is drawn {drawn_ms:.0f} ms after asking for it")
    for span_m in (1_800, 200, 20, 1):
        gaps_ms, paints_ms = page.evaluate(PAN, [span_m * 1e6, PAN_FRAMES])
        print(
            f"Panning with {span_m} m in view: {1000 / statistics.mean(gaps_ms):.0f} frames/s, "
            f"95% within {statistics.quantiles(gaps_ms, n=20)[-1]:.0f} ms; "
            f"{statistics.median(paints_ms):.1f} ms of script a frame"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rolls", type=int, default=100_000, help="Each has about 100 defects.")
    parser.add_argument("--folder", type=Path, help="The store is made here once, and used again.")
    parser.add_argument("--only", default="", help="Time only the addresses with this in them.")
    options = parser.parse_args()
    folder = options.folder or Path(tempfile.gettempdir()) / f"rollsight-console-{options.rolls}"
    make_store(folder, options.rolls)
    with (
        running_hub(folder) as hub,
        httpx.Client(base_url=hub.console_url, trust_env=False, timeout=120) as client,
    ):
        client.post("/login", data=LOGIN)
        time_the_hub(client, options.only)
        with sync_playwright() as playwright:
            chromium = playwright.chromium.launch(executable_path=shutil.which("chromium"))
            time_the_map(chromium.new_page(viewport={"width": 1280, "height": 1000}), hub.console_url)
        time_while_regrading(client, folder)


if __name__ == "__main__":
    main()
