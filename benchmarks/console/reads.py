"""Every GET route, and the searches and settings that cost the most."""

from datetime import date, timedelta

from benchmarks.big_store import LONG_ARTICLE, LONG_ROLL_ID
from benchmarks.console.visit import Visit
from hub.web.app import all_routers, routes_of

# What routes with these endings must be given.
NEEDED = {
    "/rehearsal": "false_alarms_per_100_m2=0.1",
    "/retraining/article": f"name={LONG_ARTICLE}",
    **dict.fromkeys(("/retraining-policy", "/registry", "/data-sets"), f"article={LONG_ARTICLE}"),
}

# Filters that match nothing read the most rows.
COSTLY = (
    "/rolls?find=nothing+has+this",
    "/rolls?find=r-18",
    "/rolls?verdict=incomplete&line=Line+3",
    "/rolls?state=signed&until=2001-01-01",
    "/admin/changes?find=nothing+has+this",
    "/api/rolls?limit=500",
    "/api/rolls/{roll_id}/flaws?limit=500",
    "/articles/{article_id}/rehearsal?false_alarms_per_100_m2=100000",
    "/rolls/{roll_id}/cut-plan?most_joins=10",
    f"/trends?first={date.today() - timedelta(days=365)}",
    "/lots/{lot_id}?verdict=good",
    "/lots/{lot_id}?flaw_class=none",
    "/lots/{lot_id}?review=done",
    "/lots/{lot_id}/pieces/{number}?review=awaited",
    "/api/lots/{lot_id}/pieces?limit=500",
)


def lot_ids(visit: Visit) -> dict[str, int]:
    """By material."""
    return {lot["material"]: lot["id"] for lot in visit.client.get("/api/lots").json()["items"]}


def read_everything(visit: Visit, only: str) -> None:
    photo = visit.client.get(f"/api/rolls/{LONG_ROLL_ID}/flaws").json()["items"][0]["photo"]
    visit.ids["sha256"] = photo.removeprefix("/photos/")
    lots = lot_ids(visit)
    paths = [route.path for route in routes_of(all_routers()) if "GET" in (route.methods or ())]
    addresses = [
        path + next((f"?{query}" for end, query in NEEDED.items() if path.endswith(end)), "")
        for path in paths
    ]
    for address in (each for each in (*addresses, *COSTLY) if only in each):
        if "{lot_id}" not in address:
            visit.read(address)
            continue
        for material in ("leather",) if "/hide." in address else lots:
            visit.ids["lot_id"] = lots[material]
            visit.read(address, f"({material})")
