import json
import socket
from contextlib import ExitStack
from types import SimpleNamespace

import httpx
import pytest
from prometheus_client.parser import text_string_to_metric_families

from protocol.metrics import TARGET_FILE, USUAL_PORTS, Reading, serving_metrics
from tests.waiting import PATIENCE_S


@pytest.fixture
def serve(tmp_path):
    def serve(read=list, port=None):
        settings = SimpleNamespace(metrics_host="127.0.0.1", metrics_port=port)
        stack.enter_context(serving_metrics("node", settings, tmp_path, read))
        return json.loads((tmp_path / TARGET_FILE).read_text())[0]["targets"]

    with ExitStack() as stack:
        yield serve


def scrape(target):
    text = httpx.get(f"http://{target}/metrics", trust_env=False, timeout=PATIENCE_S).text
    return {each.name: each for family in text_string_to_metric_families(text) for each in family.samples}


def test_any_name_stays_one_label(serve):
    labels = {"line": '3" \\ 織機"} 1\nup 1'}
    [target] = serve(lambda: [Reading("things_total", "Things.", 2, labels)])
    samples = scrape(target)
    assert samples["rollsight_things_total"][1:3] == (labels, 2)
    assert "up" not in samples


def test_a_taken_port_stops_no_service(serve, monkeypatch, caplog):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        monkeypatch.setitem(USUAL_PORTS, "node", port)
        [elsewhere] = serve()
        assert "process_cpu_seconds_total" in scrape(elsewhere)
        assert serve(port=port) == []
    assert f"Cannot serve metrics on 127.0.0.1, port {port}" in caplog.text
    assert serve() == [f"127.0.0.1:{port}"]


def test_figures_that_cannot_be_read_fail_the_scrape_whole(serve):
    def read():
        yield Reading("fine", "Read before the fault.", 1)
        raise OSError("the database is away")

    [target] = serve(read)
    with pytest.raises(httpx.TransportError):
        scrape(target)
