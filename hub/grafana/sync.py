"""Brings a Grafana's folder, data source, dashboards and alert rules into line with ours."""

from collections.abc import Iterator
from http import HTTPStatus
from typing import Any, Literal

from hub.grafana.alerts import ALERTS
from hub.grafana.client import Grafana, GrafanaError, Json
from hub.grafana.dashboards import dashboards
from hub.grafana.panels import DATA_SOURCE, TAG

FOLDER_UID = TAG
# From which Grafana chooses the window of a rate.
SCRAPE_INTERVAL = "15s"

Outcome = Literal["created", "updated", "unchanged"]

_RULES = "/v1/provisioning/alert-rules"
# Or nobody could pause a rule, or choose who hears of it, in Grafana's own pages.
_STAYS_EDITABLE = {"X-Disable-Provenance": "true"}
# What the mill may have set, and a PUT would otherwise clear.
_KEPT_OF_A_RULE = ("isPaused", "notification_settings")
_KEPT_OF_A_SOURCE = ("basicAuth", "basicAuthUser", "isDefault", "withCredentials", "version")


def sync(grafana: Grafana, prometheus_url: str) -> Iterator[tuple[Outcome, str]]:
    """Says what became of each thing. It writes only what differs, so it can be run again at any point."""
    yield _sync_folder(grafana), f"folder {FOLDER_UID}"
    outcome, source = _sync_data_source(grafana, prometheus_url)
    yield outcome, f"data source {source['name']}"
    for dashboard in dashboards():
        yield _sync_dashboard(grafana, dashboard), f"dashboard {dashboard['title']}"
    for alert in ALERTS:
        yield _sync_rule(grafana, alert.rule(FOLDER_UID, source["orgId"])), f"alert rule {alert.title}"


def _sync_folder(grafana: Grafana) -> Outcome:
    path = f"/folders/{FOLDER_UID}"
    if grafana.find(path):
        return "unchanged"
    try:
        grafana.ask("POST", "/folders", {"uid": FOLDER_UID, "title": TAG})
    except GrafanaError as error:
        # Another sync may have made it just now.
        if error.status in (HTTPStatus.CONFLICT, HTTPStatus.PRECONDITION_FAILED) and grafana.find(path):
            return "unchanged"
        raise
    return "created"


def _sync_data_source(grafana: Grafana, prometheus_url: str) -> tuple[Outcome, Json]:
    path = f"/datasources/uid/{DATA_SOURCE['uid']}"
    wanted: Json = {**DATA_SOURCE, "name": TAG, "access": "proxy", "url": prometheus_url}
    options = {"timeInterval": SCRAPE_INTERVAL}
    if (held := grafana.find(path)) is None:
        return "created", grafana.ask("POST", "/datasources", wanted | {"jsonData": options})["datasource"]
    if _holds(held, wanted):
        return "unchanged", held
    kept = _part_of(held, _KEPT_OF_A_SOURCE) | {"jsonData": options | (held.get("jsonData") or {})}
    return "updated", grafana.ask("PUT", path, wanted | kept)["datasource"]


def _sync_dashboard(grafana: Grafana, dashboard: Json) -> Outcome:
    held = grafana.find(f"/dashboards/uid/{dashboard['uid']}")
    if _holds(held, {"dashboard": dashboard, "meta": {"folderUid": FOLDER_UID}}):
        return "unchanged"
    saving = {"dashboard": dashboard, "folderUid": FOLDER_UID, "message": "rollsight grafana sync"}
    # Overwriting also replaces a dashboard of the same title, which is not ours unless the uid is.
    grafana.ask("POST", "/dashboards/db", saving | {"overwrite": held is not None})
    return "updated" if held else "created"


def _sync_rule(grafana: Grafana, rule: Json) -> Outcome:
    path = f"{_RULES}/{rule['uid']}"
    if (held := grafana.find(path)) is None:
        grafana.ask("POST", _RULES, rule, _STAYS_EDITABLE)
        return "created"
    if _holds(held, rule):
        return "unchanged"
    labels = (held.get("labels") or {}) | rule["labels"]
    grafana.ask("PUT", path, rule | _part_of(held, _KEPT_OF_A_RULE) | {"labels": labels}, _STAYS_EDITABLE)
    return "updated"


def _part_of(held: Json, keys: tuple[str, ...]) -> Json:
    return {key: held[key] for key in keys if held.get(key) is not None}


def _holds(held: Any, wanted: Any) -> bool:
    """Grafana adds ids, dates and defaults to what it is given."""
    if isinstance(wanted, dict):
        return isinstance(held, dict) and all(_holds(held.get(key), each) for key, each in wanted.items())
    if isinstance(wanted, list):
        return isinstance(held, list) and len(held) == len(wanted) and all(map(_holds, held, wanted))
    return bool(held == wanted)
