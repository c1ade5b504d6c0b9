"""Stop rules, clearing a stop, and a roll's measures, in the console."""

import pytest
from msgspec.structs import replace

from protocol.commands import Stop
from protocol.messages import Status
from protocol.recipe import Recipe, StopRules
from protocol.records import Band, Gauging, RollEnded, RollStarted, Segment, Ticket
from protocol.roll.profile import Profile
from tests.hub.playing import report
from tests.waiting import eventually

pytestmark = pytest.mark.parametrize("backend", ["sqlite"])

STOPPED = Status(False, 0, stop=Stop("s1", "a hole", True))
M = 1_000_000


def test_stop_rules_reach_the_node_and_outlast_other_changes(office, connect, client):
    node = connect()
    office.set_recipe("Line 1", "Poplin", "e" * 64)
    typed = {"classes": ["Oil_Spot", "hole"], "running_m": "", "repeats": "6"}
    assert client.post("/articles/1/stops", data=typed).status_code == 303
    assert client.put("/api/articles/1/stops", json={"repeats": 2}).is_client_error
    client.post("/api/articles/1/recipes", json={"smallest_flaw_mm": 2})
    office.set_recipe("Line 1", "Poplin", "f" * 64)
    eventually(lambda: node.ask(STOPPED).recipe.version == 4)
    assert node.ask(STOPPED).recipe.stops == StopRules(classes=("hole", "oil spot"), repeats=6)
    assert client.put("/api/articles/1/stops", json={}).json()["stops"]["classes"] == []


def test_a_request_to_clear_a_stop_names_it_and_expires(connect, client, monkeypatch):
    node = connect()
    eventually(lambda: node.ask(STOPPED) and client.get("/api/lines/1").json()["stop"])
    assert client.post("/api/lines/1/stops/s0/clear").is_client_error
    assert client.post("/api/lines/1/stops/s1/clear").status_code == 202
    assert eventually(lambda: node.ask(STOPPED).clears_stop) == ("s1", "ada")
    monkeypatch.setattr("hub.floor.stops.COMMAND_LASTS_S", 0)
    eventually(lambda: not node.ask(STOPPED).clears_stop)


def test_measures_are_on_the_page_in_the_api_and_in_the_report(office, client):
    recipe = Recipe("Poplin", 1, "e", profile=Profile(most_skew_percent=2, most_shade_from_standard=2.5))
    for index, lightness in enumerate((50, 52)):
        started = RollStarted(
            str(index), f"R-{index}", 1, 20 * M * index, ("a",), recipe, ticket=Ticket("Grey")
        )
        segments = []
        for metre in range(20 * index, 20 * index + 20):
            slope = 0.03 if 30 <= metre < 33 else 0.01
            bands = tuple(Band(x * M // 10, slope, (lightness, 0, 0)) for x in range(1, 10))
            segment = Segment("a", 1, metre * M, (metre + 1) * M, None, 0, M)
            segments.append(replace(segment, gauging=Gauging(bands, (50, 0, 0))))
        report(office, started, *segments, RollEnded(str(index), 1, started.at_um + 20 * M))

    assert [client.get(f"/api/rolls/{roll}").json()["grade"]["verdict"] for roll in (1, 2)] == [
        "pass",
        "fail",
    ]
    found = client.get("/api/rolls/2/measures").json()
    skew = found["measures"]["skew_percent"]
    assert (skew["worst"], skew["worst_at_m"], skew["verdict"]) == (3, 10, "fail")
    assert found["measures"]["shade_from_standard"]["worst"] == pytest.approx(2, abs=0.02)
    assert found["previous_roll"] == {"roll_id": 1, "number": "R-0", "difference": pytest.approx(2, abs=0.02)}
    page = client.get("/rolls/2").text
    assert "skew is 3.0% at 10.00 m, and must be at most 2.0%" in page
    assert "Shade roll to roll" in page
    assert client.get("/rolls/2/report.pdf").content.startswith(b"%PDF")
