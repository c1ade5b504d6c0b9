"""The long roll in a real hub, by the wall clock: its map in Chromium, and pages while it is regraded."""

import shutil
import statistics
import time
from pathlib import Path

import httpx
from playwright.sync_api import Page, sync_playwright
from sqlalchemy import update

from benchmarks.big_store import LOGIN, LONG_ROLL_ID, USUAL_ROLL_ID
from benchmarks.commands import running_hub
from hub.office import Office
from hub.settings import HubSettings
from hub.store.tables.rolls import RollRow

BUSY_TRIES = 40
PAN_FRAMES = 180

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


def time_a_running_hub(folder: Path) -> None:
    with (
        running_hub(folder) as hub,
        httpx.Client(base_url=hub.console_url, trust_env=False, timeout=120) as client,
    ):
        client.post("/login", data=LOGIN)
        with sync_playwright() as playwright:
            chromium = playwright.chromium.launch(executable_path=shutil.which("chromium"))
            time_the_map(chromium.new_page(viewport={"width": 1280, "height": 1000}), hub.console_url)
        time_while_regrading(client, folder)
