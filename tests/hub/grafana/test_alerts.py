"""Each rule as Grafana is given it, run by Prometheus's own rule tester on series of a sample a minute."""

import json
import shutil
import subprocess

import pytest

from hub.grafana.alerts import ALERTS

pytestmark = pytest.mark.skipif(not shutil.which("promtool"), reason="Prometheus is not installed")

POST = 'line="L",line_id="1",node="n"'
HUB, NODE = 'job="rollsight",instance="hub:9750"', 'job="rollsight",instance="n:9752"'
SERIES = {
    "hub_up": f"up{{{HUB}}}",
    "node_up": f"up{{{NODE}}}",
    "hub": f'rollsight_service{{{HUB},kind="hub"}}',
    "node": f'rollsight_service{{{NODE},{POST},kind="node"}}',
    "silent": f"rollsight_node_silent{{{HUB},{POST}}}",
    "trouble": f"rollsight_node_trouble{{{HUB},{POST}}}",
    "queue": f"rollsight_backlog_ratio{{{NODE},{POST}}}",
    "outbox": f"rollsight_outbox_records{{{NODE},{POST}}}",
    "unjudged": f'rollsight_pieces_total{{{NODE},{POST},verdict="uninspected"}}',
    **{
        name.removesuffix("_metres"): f'rollsight_{name}_total{{{NODE},{POST},camera="c"}}'
        for name in ("inspected_metres", "uninspected_metres", "shed_metres", "sightings")
    },
}
WELL = (
    dict.fromkeys(SERIES, "0x30")
    | dict.fromkeys(("hub_up", "node_up", "hub", "node"), "1x30")
    | {"inspected": "0+30x30", "sightings": "0+1x30", "outbox": "2x30"}
)
GONE = "stale"
HUB_DOWN = {"hub_up": "0x30", "hub": GONE, "silent": GONE, "trouble": GONE}
NODE_GONE = dict.fromkeys((name for name, series in SERIES.items() if NODE in series), GONE)

# What differs from a line that is well, and all that must be firing after half an hour.
CASES = {
    "well": ({}, []),
    "standing": ({"inspected": "9x30", "sightings": "9x30"}, []),
    "restarted": ({"inspected": "0+30x27 0 30 60", "sightings": "0+1x27 0 1 2"}, []),
    "silent": ({"silent": "0x25 1x4"}, ["Node silent"]),
    "silent-for-a-moment": ({"silent": "0x29 1"}, []),
    "dark-cloth": ({"uninspected": "0x25 3x4"}, ["Cloth uninspected"]),
    "dark-pieces": ({"unjudged": "0x25 9x4"}, ["Cloth uninspected"]),
    "one-dark-piece": ({"unjudged": "0x25 1x4"}, []),
    "one-dark-frame": ({"uninspected": "0x25 0.2x4"}, []),
    "dark-a-while-ago": ({"uninspected": "0x10 50x19"}, []),
    "camera-lost": ({"trouble": "0x25 1x4", "inspected": "9x30", "sightings": "9x30"}, ["Cloth uninspected"]),
    "dark-while-the-hub-is-down": (
        HUB_DOWN | {"uninspected": "0+9x30"},
        ["Cloth uninspected", "the hub", "hub:9750"],
    ),
    "dropping-frames": ({"shed": "0+0.1x30", "uninspected": "0+0.1x30"}, ["Falling behind"]),
    "queue-nearly-full": ({"queue": "0.9x30"}, ["Falling behind"]),
    "queue-full-for-a-moment": ({"queue": "0x28 1 0"}, []),
    "outbox-growing": ({"outbox": "0x20 75+75x9"}, ["Outbox growing"]),
    "outbox-draining": ({"outbox": "9000-100x30"}, []),
    "hub-restarting": ({"outbox": "0x27 75+75x2"}, []),
    "burst": ({"sightings": "0+1x25 35+10x4"}, ["Defect burst"]),
    "burst-on-flawless-cloth": ({"sightings": "0x25 10+10x4"}, ["Defect burst"]),
    "burst-with-no-history": ({"inspected": "_x26 0+30x4", "sightings": "_x26 0+20x4"}, ["Defect burst"]),
    "a-few-flaws-on-flawless-cloth": ({"sightings": "0x25 1+1x4"}, []),
    "always-many-flaws": ({"sightings": "0+20x30"}, []),
    "more-flaws-at-more-speed": ({"inspected": "0+10x25 300+50x4", "sightings": "0+2x25 60+10x4"}, []),
    "node-unreachable": (NODE_GONE | {"node_up": "0x30"}, ["n", "n:9752"]),
    "node-is-no-target": (NODE_GONE, ["n"]),
    "nothing-is-scraped": (dict.fromkeys(SERIES, GONE), ["the hub"]),
}


def as_prometheus_rule(alert):
    rule = alert.rule("folder", 1)
    query, threshold = (step["model"] for step in rule["data"])
    assert threshold["conditions"] == [{"evaluator": {"type": "gt", "params": [0]}}]
    assert (rule["noDataState"], rule["execErrState"]) == ("NoData", "Error")
    return {"alert": rule["title"], "expr": f"({query['expr']}) > 0", "for": rule["for"]}


def firing(name):
    """A rule's title, or what is not monitored."""
    if name in [alert.title for alert in ALERTS]:
        return f'{{alertname="{name}",line="L",node="n"}}'
    return f'{{alertname="Not monitored",what="{name}"}}'


@pytest.mark.parametrize(("differences", "expected"), CASES.values(), ids=CASES)
def test_exactly_the_right_alerts_fire(tmp_path, differences, expected):
    rules = {"groups": [{"name": "rollsight", "rules": [as_prometheus_rule(alert) for alert in ALERTS]}]}
    check = {
        "expr": 'max without (alertstate) (ALERTS{alertstate="firing"})',
        "eval_time": "30m",
        "exp_samples": [{"labels": firing(name), "value": 1} for name in expected],
    }
    series = [{"series": SERIES[name], "values": values} for name, values in (WELL | differences).items()]
    test = {"interval": "1m", "input_series": series, "promql_expr_test": [check]}
    (tmp_path / "rules.json").write_text(json.dumps(rules))
    (tmp_path / "test.json").write_text(json.dumps({"rule_files": ["rules.json"], "tests": [test]}))
    command = ["promtool", "test", "rules", "test.json"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
