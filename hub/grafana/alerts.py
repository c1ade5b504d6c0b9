"""The alert rules. Each query gives 1 for what is wrong and 0 for what is well, so no data is neither."""

from typing import NamedTuple

from hub.grafana.client import Json
from hub.grafana.dashboards import JOB
from hub.grafana.panels import DATA_SOURCE, TAG

MOST_UNINSPECTED_M = 1
MOST_UNINSPECTED_PIECES = 2
FULL_QUEUE_SHARE = 0.8
# A node writes a record or a few each second, and the hub has them within the next.
USUAL_OUTBOX_RECORDS = 30
BURST_TIMES_USUAL = 3
SMALLEST_BURST = 10

_NODE = "{{ $labels.node }} on {{ $labels.line }}"


class Alert(NamedTuple):
    title: str
    promql: str
    summary: str
    severity: str
    # How long it must hold. In whole minutes, which Grafana gives back as they were written.
    held_minutes: int = 1

    @property
    def uid(self) -> str:
        return f"{TAG}-{self.title.lower().replace(' ', '-')}"

    def rule(self, folder_uid: str, organisation_id: int) -> Json:
        return {
            "uid": self.uid,
            "title": self.title,
            "orgID": organisation_id,
            "folderUID": folder_uid,
            "ruleGroup": TAG,
            "condition": "B",
            "data": [
                _step("A", DATA_SOURCE["uid"], {"expr": self.promql, "instant": True, "range": False}),
                _step(
                    "B",
                    "__expr__",
                    {
                        "type": "threshold",
                        "expression": "A",
                        "conditions": [{"evaluator": {"type": "gt", "params": [0]}}],
                    },
                ),
            ],
            "for": f"{self.held_minutes}m",
            # Grafana raises an alert of its own for each of these two.
            "noDataState": "NoData",
            "execErrState": "Error",
            "labels": {"service": TAG, "severity": self.severity},
            "annotations": {"summary": self.summary},
        }


def _step(name: str, source_uid: str, model: Json) -> Json:
    return {
        "refId": name,
        "datasourceUid": source_uid,
        "relativeTimeRange": {"from": 600, "to": 0},
        "model": {"refId": name, **model},
    }


def _by_node(promql: str) -> str:
    return f"max by (line, node) ({promql})"


def _gain(counter: str, window: str, offset: str = "") -> str:
    return f"increase(rollsight_{counter}_total[{window}]{offset and f' offset {offset}'})"


_UNINSPECTED = f"{_gain('uninspected_metres', '5m')} > bool {MOST_UNINSPECTED_M}"
_UNJUDGED = f'increase(rollsight_pieces_total{{verdict="uninspected"}}[5m]) > bool {MOST_UNINSPECTED_PIECES}'
_USUAL_PER_M = f"{_gain('sightings', '1d', '5m')} / ({_gain('inspected_metres', '1d', '5m')} > 0)"
_USUAL_SIGHTINGS = f"{_USUAL_PER_M} * {_gain('inspected_metres', '5m')} or 0 * {_gain('sightings', '5m')}"

ALERTS = (
    Alert(
        "Node silent",
        _by_node("rollsight_node_silent"),
        f"The hub hears nothing from {_NODE}. Its cloth may be passing uninspected.",
        "critical",
    ),
    Alert(
        "Cloth uninspected",
        # With its camera lost, a node may count no metres at all. Pieces are in this rule, since one of
        # their own would have no data at a mill with only cloth.
        _by_node(f"({_UNINSPECTED}) or ({_UNJUDGED}) or rollsight_node_trouble"),
        f"{_NODE} cannot inspect, or has let cloth or pieces pass uninspected. The console says why.",
        "critical",
    ),
    Alert(
        "Falling behind",
        _by_node(
            f"({_gain('shed_metres', '2m')} > bool 0)"
            f" or (avg_over_time(rollsight_backlog_ratio[2m]) > bool {FULL_QUEUE_SHARE})"
        ),
        f"{_NODE} is too slow for the cloth. Slow the line, or see to the node's cooling and its workers.",
        "warning",
    ),
    Alert(
        "Outbox growing",
        _by_node(
            f"(rollsight_outbox_records > bool {USUAL_OUTBOX_RECORDS})"
            " * (deriv(rollsight_outbox_records[2m]) > bool 0)"
        ),
        f"{_NODE} makes results faster than the hub takes them. They wait on its disk until that is full.",
        "warning",
        held_minutes=5,
    ),
    Alert(
        "Defect burst",
        _by_node(
            f"{_gain('sightings', '5m')}"
            f" > bool clamp_min({BURST_TIMES_USUAL} * ({_USUAL_SIGHTINGS}), {SMALLEST_BURST})"
        ),
        f"{_NODE} sees over {BURST_TIMES_USUAL} times as many flaws a metre as in the day before.",
        "warning",
    ),
    # The others fall quiet about a machine whose series have ended, so this one speaks for them.
    Alert(
        "Not monitored",
        'max by (what) (label_replace(absent(rollsight_service{kind="hub"}), "what", "the hub", "", ""))'
        f' or max by (what) (label_replace(up{{{JOB}}} == bool 0, "what", "$1", "instance", "(.*)"))'
        " or max by (what) (label_replace((rollsight_node_silent == 0) + 1"
        ' unless on (node) rollsight_service{kind="node"}, "what", "$1", "node", "(.*)"))',
        "Prometheus has no figures from {{ $labels.what }}, so other alerts cannot fire for it.",
        "critical",
        held_minutes=2,
    ),
)
