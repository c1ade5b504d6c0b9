"""Grafana's JSON for panels and dashboards. A gap in the data is drawn as a gap, and is never green."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from hub.grafana.client import Json

DATA_SOURCE = {"type": "prometheus", "uid": "rollsight-prometheus"}
TAG = "rollsight"
COLUMNS = 24
ROW_HEIGHT = 8
NO_DATA = "No data"


class Query(NamedTuple):
    promql: str
    legend: str = "{{line}}"


def graph(title: str, meaning: str, unit: str, *queries: Query, lowest: float | None = 0) -> Json:
    defaults = {"unit": unit, "min": lowest, "custom": {"spanNulls": False, "fillOpacity": 10}}
    return _panel("timeseries", title, meaning, queries, defaults, {"tooltip": {"mode": "multi"}})


def bars(title: str, meaning: str, unit: str, *queries: Query) -> Json:
    defaults = {"unit": unit, "min": 0, "color": {"mode": "fixed", "fixedColor": "blue"}}
    options = {"orientation": "horizontal", "displayMode": "basic", "reduceOptions": {"calcs": ["last"]}}
    return _panel("bargauge", title, meaning, queries, defaults, options)


def tiles(title: str, meaning: str, query: Query, states: Mapping[int, tuple[str, str]]) -> Json:
    """`states` gives each value its word and its colour. Anything else is red, and so is no value."""
    words = {str(value): {"text": word, "color": colour} for value, (word, colour) in states.items()}
    defaults = {
        "color": {"mode": "thresholds"},
        "thresholds": {"mode": "absolute", "steps": [{"color": "red"}]},
        "mappings": [{"type": "value", "options": words}],
    }
    options = {
        "colorMode": "background",
        "graphMode": "none",
        "textMode": "value_and_name",
        "reduceOptions": {"calcs": ["last"]},
    }
    return _panel("stat", title, meaning, [query], defaults, options)


def _panel(
    kind: str, title: str, meaning: str, queries: Sequence[Query], defaults: Json, options: Json
) -> Json:
    # Over a range, a tile would go on showing the last value of a series that has ended.
    is_instant = kind != "timeseries"
    return {
        "type": kind,
        "title": title,
        "description": meaning,
        "datasource": DATA_SOURCE,
        "targets": [
            {
                "refId": chr(ord("A") + index),
                "datasource": DATA_SOURCE,
                "expr": query.promql,
                "legendFormat": query.legend,
                "instant": is_instant,
                "range": not is_instant,
            }
            for index, query in enumerate(queries)
        ],
        "fieldConfig": {"defaults": {"noValue": NO_DATA, **defaults}, "overrides": []},
        "options": options,
    }


def marks(name: str, colour: str, *tags: str) -> Json:
    """Shows the annotations that have all of these tags."""
    return {
        "name": name,
        "datasource": {"type": "grafana", "uid": "-- Grafana --"},
        "enable": True,
        "iconColor": colour,
        "target": {"type": "tags", "tags": [TAG, *tags], "matchAny": False, "limit": 500},
    }


def dashboard(
    name: str, rows: Sequence[Sequence[Json]], annotations: Sequence[Json], variables: Sequence[Json] = ()
) -> Json:
    placed = [
        panel | {"gridPos": {"x": column * width, "y": row * ROW_HEIGHT, "w": width, "h": ROW_HEIGHT}}
        for row, panels in enumerate(rows)
        for width in [COLUMNS // len(panels)]
        for column, panel in enumerate(panels)
    ]
    return {
        "uid": f"{TAG}-{name.lower().replace(' ', '-')}",
        "title": name,
        "tags": [TAG],
        "schemaVersion": 39,
        "editable": False,
        "refresh": "30s",
        "time": {"from": "now-6h", "to": "now"},
        "links": [{"type": "dashboards", "tags": [TAG], "keepTime": True, "includeVars": True}],
        "annotations": {"list": list(annotations)},
        "templating": {"list": list(variables)},
        "panels": [panel | {"id": number} for number, panel in enumerate(placed, 1)],
    }
