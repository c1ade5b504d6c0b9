"""Every query that Grafana is given, on a real Prometheus that scrapes the demo."""

import json
import math
import os
import re
import shutil
import signal
import subprocess
from contextlib import ExitStack
from types import SimpleNamespace

import httpx
import psutil
import pytest

from hub.grafana.alerts import ALERTS
from hub.grafana.dashboards import dashboards
from hub.office import Office
from hub.settings import HubSettings
from protocol.keys import KeyPair
from protocol.metrics import TARGET_FILE
from tests.system.test_demo import DEMO
from tests.waiting import PATIENCE_S, eventually

pytestmark = pytest.mark.skipif(not shutil.which("prometheus"), reason="Prometheus is not installed")

ODD_LINE = 'Loom "3" \\ {a|b} $line 織'
QUERIES = {
    f"{dashboard['title']}: {panel['title']} {target['refId']}": target
    for dashboard in dashboards()
    for panel in dashboard["panels"]
    for target in panel["targets"]
}


@pytest.fixture(scope="module")
def watched(tmp_path_factory):
    """The demo, with one more line, whose node never starts."""
    folder = tmp_path_factory.mktemp("monitoring")
    with ExitStack() as stack:
        environment = os.environ | {"TMPDIR": str(folder)}
        demo = subprocess.Popen([*DEMO, "--port", "0"], stdout=subprocess.PIPE, env=environment)
        stack.enter_context(demo)
        stack.callback(demo.send_signal, signal.SIGINT)
        assert demo.stdout.readline()
        [mill] = folder.glob("rollsight-demo-*")
        with Office.open(HubSettings(mill / "hub")) as office:
            office.enrol("never-started", ODD_LINE, KeyPair.generate().public)
        files = [mill / settings.stem / TARGET_FILE for settings in mill.glob("*.toml")]
        eventually(lambda: all(file.exists() and file.read_text() for file in files))

        job = {"job_name": "rollsight", "file_sd_configs": [{"files": [*map(str, files)]}]}
        timing = {"scrape_interval": "1s"}
        (folder / "prometheus.yml").write_text(json.dumps({"global": timing, "scrape_configs": [job]}))
        prometheus = psutil.Popen(
            [
                "prometheus",
                "--config.file=prometheus.yml",
                "--storage.tsdb.path=data",
                "--log.level=warn",
                "--web.listen-address=127.0.0.1:0",
            ],
            cwd=folder,
        )
        stack.enter_context(prometheus)
        stack.callback(prometheus.kill)
        [port] = eventually(
            lambda: [c.laddr.port for c in prometheus.net_connections() if c.status == "LISTEN"]
        )
        api = httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False, timeout=PATIENCE_S)
        stack.enter_context(api)
        eventually(lambda: api.get("/-/ready").is_success)

        def ask(promql):
            answer = api.post("/api/v1/query", data={"query": promql}).json()
            assert answer["status"] == "success", answer
            return [(each["metric"], float(each["value"][1])) for each in answer["data"]["result"]]

        [(running, _), *_] = eventually(
            lambda: ask('rate(rollsight_inspected_metres_total{line!=""}[1m]) > 0')
        )
        yield SimpleNamespace(ask=ask, line_id=running["line_id"], targets=len(files))


@pytest.mark.parametrize("target", QUERIES.values(), ids=QUERIES)
def test_a_panel_has_real_series_with_the_labels_that_its_legend_names(watched, target):
    promql = target["expr"].replace("$__rate_interval", "1m").replace("$line", watched.line_id)
    series = eventually(lambda: watched.ask(promql))
    assert all(math.isfinite(value) for _, value in series)
    named = set(re.findall(r"\{\{(\w+)\}\}", target["legendFormat"]))
    assert eventually(lambda: any(named <= labels.keys() for labels, _ in watched.ask(promql)))


@pytest.mark.parametrize("alert", ALERTS, ids=lambda alert: alert.title)
def test_an_alert_has_real_series_and_each_metric_that_it_names_exists(watched, alert):
    assert {value for _, value in eventually(lambda: watched.ask(alert.promql))} <= {0, 1}
    for name in set(re.findall(r"rollsight_\w+", alert.promql)):
        assert eventually(lambda name=name: watched.ask(name))


def test_only_the_node_that_never_started_is_silent_and_all_else_is_monitored(watched):
    def firing(title):
        [alert] = (alert for alert in ALERTS if alert.title == title)
        return [labels for labels, value in watched.ask(alert.promql) if value]

    assert eventually(lambda: firing("Node silent") == [{"line": ODD_LINE, "node": "never-started"}])
    assert eventually(lambda: len(watched.ask("rollsight_service")) >= watched.targets)
    assert eventually(lambda: firing("Not monitored") == [])


def test_a_line_of_any_name_is_chosen_by_its_number(watched):
    [choice] = dashboards()[1]["templating"]["list"]
    lines = eventually(lambda: watched.ask(choice["query"].removeprefix("query_result")))
    # Grafana writes each series as one line, with no escapes, and JavaScript names groups in its own way.
    pattern = choice["regex"].strip("/").replace("(?<", "(?P<")
    for labels, _ in lines:
        written = ",".join(f'{name}="{value}"' for name, value in labels.items())
        found = re.search(pattern, f"{{{written}}} 1 0")
        assert (found["text"], found["value"]) == (labels["line"], labels["line_id"])
    assert ODD_LINE in [labels["line"] for labels, _ in lines]
