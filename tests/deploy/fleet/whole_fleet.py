"""`make test-deploy`: a fleet's life, from bare hosts to removal. Each test goes on from the last."""

import re
import time
import zipfile
from collections import Counter

import cv2
import httpx
import pytest
from platformdirs import user_cache_path

from deploy.parcels import build_wheel
from engines.learn import learn
from protocol.geometry import PixelBox
from tests.deploy.fleet.engineer import (
    FRAMES_PER_ROLL,
    HOSTS,
    LINES,
    MM_PER_PX,
    ROWS_PX,
    WEB,
    Engineer,
    patched_wheel,
    until,
)
from tests.deploy.fleet.hosts import Hosts
from tests.deploy.spoiling import miscalibrated

ARTICLE = "Poplin 40s"
SERVICES = [
    ("hub", "hub"),
    ("worker", "worker"),
    ("worker", "jobs"),
    ("frame-1", "node"),
    ("frame-2", "node"),
]


@pytest.fixture(scope="module")
def hosts(tmp_path_factory):
    with Hosts(
        user_cache_path("rollsight/test-hosts", ensure_exists=True), tmp_path_factory.mktemp("hosts")
    ) as hosts:
        hosts.boot(*HOSTS)
        yield hosts


@pytest.fixture(scope="module")
def engineer(hosts, tmp_path_factory):
    return Engineer(hosts, tmp_path_factory.mktemp("control"))


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    return build_wheel(tmp_path_factory.mktemp("wheel"))


@pytest.fixture
def figure(capsys):
    def show(text):
        with capsys.disabled():
            print(f"\n    {text}")

    return show


def sorted_flaws(engineer, roll):
    """The ids of its defects, by what they really are."""
    first = (int(roll["number"].rpartition("-")[2]) - 1) * FRAMES_PER_ROLL
    truths = []
    for frame in range(FRAMES_PER_ROLL):
        truths += [("chalk", box.moved(0, frame * ROWS_PX)) for box in WEB.marks(first + frame)]
        truths += [("flaw", flaw.box.moved(0, frame * ROWS_PX)) for flaw in WEB.frame(first + frame)[1]]
    kinds, found = {"chalk": [], "flaw": [], "other": []}, set()
    for flaw in engineer.get(f"rolls/{roll['id']}/flaws", limit=200):
        if flaw["stands"]:
            x, y = flaw["box"]["across_mm"], flaw["box"]["along_m"] * 1000
            corners = x, y, x + flaw["box"]["width_mm"], y + flaw["box"]["length_mm"]
            box = PixelBox(*(round(each / MM_PER_PX) for each in corners))
            near = {truth for truth in truths if box.is_near(truth[1], 16)}
            found |= near
            kinds[max((kind for kind, _ in near), default="other")].append(flaw["id"])
    return kinds, Counter(kind for kind, _ in truths), Counter(kind for kind, _ in found)


def ended(engineer, path):
    return until(lambda: (seen := engineer.get(path))["state"] in ("done", "failed", "cancelled") and seen)


def test_one_command_takes_bare_hosts_to_a_running_fleet(engineer, hosts, wheel, figure):
    for host in HOSTS:
        assert hosts.ssh(host, "sh -c 'command -v python3'", check=False).returncode
    began_s = time.monotonic()
    engineer.deploy("install", f"--wheel={wheel}")
    figure(f"Installing {len(HOSTS)} hosts took {time.monotonic() - began_s:.0f} s")
    for host, service in SERVICES:
        unit = engineer.on(host, f"systemctl show rollsight-{service}").splitlines()
        wanted = {
            "ActiveState=active",
            f"User=rollsight-{service}",
            "WatchdogUSec=1min",
            "ProtectSystem=strict",
        }
        assert wanted <= set(unit)
    until(lambda: all(engineer.line(node)["condition"] != "silent" for node in LINES))


def test_a_second_run_changes_nothing(engineer, wheel):
    assert engineer.changes("install", f"--wheel={wheel}") == dict.fromkeys(HOSTS, 0)


def test_nodes_take_the_hubs_time_and_prometheus_reads_every_service(engineer, hosts):
    until(lambda: f"^,*,{hosts.addresses['hub']}," in engineer.on("frame-1", "chronyc -c -n sources"))

    def healths():
        answer = httpx.get(f"http://{hosts.addresses['hub']}:9090/api/v1/targets", trust_env=False)
        return [target["health"] for target in answer.json()["data"]["activeTargets"]]

    until(lambda: healths() == ["up"] * 4)


def test_rolls_are_inspected(engineer, quick_engine):
    file = f"/var/lib/rollsight-hub/state/engines/{engineer.upload(quick_engine)}.engine"
    for line in LINES.values():
        engineer.on("hub", f"rollsight-hub hub set-recipe '{line}' --article '{ARTICLE}' --engine {file}")
    for node in LINES:
        roll, *_ = until(lambda node=node: engineer.whole_rolls(node, quick_engine.id))
        kinds, _, _ = sorted_flaws(engineer, roll)
        assert kinds["flaw"]
        assert kinds["chalk"]
    assert "Loaded the engine" in engineer.on("worker", "journalctl --unit rollsight-worker")


def test_a_broken_engine_stops_at_the_canary(engineer, quick_engine):
    broken = engineer.upload(miscalibrated(quick_engine, -5_000))
    started = engineer.post("rollouts", article=ARTICLE, engine_id=broken)
    rollout = ended(engineer, f"rollouts/{started['id']}")
    assert rollout["state"] == "failed"
    assert "misses a plain spot" in rollout["cause"]
    assert "live frames" in rollout["cause"]
    assert {(step["turn"] == "canary", step["state"]) for step in rollout["steps"]} == {
        (True, "refused"),
        (False, "waiting"),
    }
    for host in (*LINES, "worker"):
        assert not engineer.on(host, f"find /var/lib -name '{broken}*'")


def test_reviews_become_a_better_engine_on_every_line(engineer, hosts, quick_engine, quick_web, figure):
    reviewed = until(
        lambda: len(rolls := engineer.whole_rolls("frame-1", quick_engine.id)) >= 3 and rolls[:3]
    )
    planted_before, found_before = Counter(), Counter()
    for number, roll in enumerate(reviewed):
        kinds, planted, found = sorted_flaws(engineer, roll)
        planted_before, found_before = planted_before + planted, found_before + found
        engineer.post(f"rolls/{roll['id']}/reviews", action="dismiss", flaws=kinds["chalk"] + kinds["other"])
        engineer.post(f"rolls/{roll['id']}/reviews", action="confirm", flaws=kinds["flaw"])
        clean = (quick_web().frame(5_000 + 8 * number + index)[0] for index in range(8))
        files = [("files", ("clean.png", cv2.imencode(".png", frame)[1].tobytes())) for frame in clean]
        form = {"article": ARTICLE, "roll": roll["number"]}
        assert (answer := engineer.api.post("/api/samples", data=form, files=files)).is_success, answer.text

    jobs = engineer.post("retrainings", article=ARTICLE)
    judged = ended(engineer, f"jobs/{jobs['evaluate']['id']}")
    assert judged["state"] == "done", judged["cause"]
    (candidate,) = engineer.get("registry", article=ARTICLE)
    assert candidate["comparison"]["objection"] is None, candidate["comparison"]
    assert not engineer.get("runners")["is_private"]
    better = candidate["id"]

    hosts.set_cable("frame-2", "down")
    until(lambda: engineer.line("frame-2")["condition"] == "silent")
    engineer.post(f"jobs/{jobs['roll_out']['id']}/approve")
    job = ended(engineer, f"jobs/{jobs['roll_out']['id']}")
    assert job["state"] == "done", job["cause"]
    steps = engineer.get(f"rollouts/{engineer.get('rollouts')[0]['id']}")["steps"]
    assert {step["machine"]: step["state"] for step in steps} == {
        "frame-1": "switched",
        "worker": "proven",
        "frame-2": "off",
    }
    hosts.set_cable("frame-2", "up")

    planted_after, found_after = Counter(), Counter()
    for node in LINES:
        for roll in until(
            lambda node=node: len(rolls := engineer.whole_rolls(node, better)) >= 2 and rolls[:2]
        ):
            assert roll["uninspected_m"] == 0
            kinds, planted, found = sorted_flaws(engineer, roll)
            planted_after, found_after = planted_after + planted, found_after + found
            found_after["chalk alone"] += len(kinds["chalk"])
    figure(f"Before: found {dict(found_before)} of {dict(planted_before)}")
    figure(f"After: found {dict(found_after)} of {dict(planted_after)}")
    assert found_after["chalk alone"] == 0
    # These are other flaws than before, so the shares differ by chance too.
    assert found_after["flaw"] / planted_after["flaw"] >= found_before["flaw"] / planted_before["flaw"] - 0.15
    until(lambda: engineer.on("frame-2", f"find /var/lib/rollsight-node/engines -name '{better}*'"))


def test_an_article_with_a_second_look_is_ready_before_a_line_changes_to_it(engineer, quick_web, figure):
    frames = [(str(index), quick_web().frame(index)[0]) for index in range(20_000, 20_016)]
    engine = learn(frames, MM_PER_PX, quick=True, progress=lambda _: None).engine
    assert engine.manifest.second_look
    engineer.post("articles", articles=[{"name": "Shirting"}])
    started = engineer.post("rollouts", article="Shirting", engine_id=engineer.upload(engine))
    rollout = ended(engineer, f"rollouts/{started['id']}")
    assert [step["state"] for step in rollout["steps"]] == ["proven"] * 3

    def change_of_article():
        """None if the simulated line has moved on to another roll meanwhile."""
        line, began_s = engineer.line("frame-1"), time.monotonic()
        body = {"action": "start", "number": f"S-{began_s}", "article": "Shirting"}
        running = line["roll"] and line["roll"]["id"]
        answer = engineer.api.post(f"/api/lines/{line['id']}/commands", json=body | {"running": running})
        while answer.is_success and answer.json()["state"] == "waiting":
            time.sleep(0.1)
            answer = engineer.api.get(f"/api/commands/{answer.json()['id']}")
        return answer.json().get("roll_id") and (answer.json()["roll_id"], time.monotonic() - began_s)

    roll_id, took_s = until(change_of_article)
    figure(f"A change of article took {took_s:.1f} s, from the request until the hub had the new roll")
    assert engineer.get(f"rolls/{roll_id}")["engine_id"] == engine.id


def test_a_release_that_does_not_start_stops_at_the_first_node(engineer, wheel, tmp_path):
    before = engineer.release_of("frame-1", "node")
    broken = patched_wheel(wheel, tmp_path / "broken", {"node/services.py": "raise SystemExit('Broken.')\n"})
    output = engineer.deploy("install", f"--wheel={broken}", "--limit=nodes", works=False)
    assert "did not start, and runs as it did before" in output
    assert [engineer.release_of(node, "node") for node in LINES] == [before, before]
    assert "Broken." not in engineer.on("frame-2", "journalctl --unit rollsight-node")


def test_an_upgrade_that_changes_the_database_can_be_rolled_back(engineer, wheel, tmp_path):
    before, rollouts = engineer.release_of("hub", "hub"), engineer.get("rollouts")
    with zipfile.ZipFile(wheel) as archive:
        newest = max(re.findall(r"migrations/versions/(\d+)_", " ".join(archive.namelist())))
    migration = f'revision, down_revision = "9999", "{newest}"\ndef upgrade(): pass\n'
    later = patched_wheel(
        wheel, tmp_path / "later", {"hub/store/migrations/versions/9999_later.py": migration}
    )
    engineer.deploy("install", f"--wheel={later}", "--limit=hub")
    assert engineer.release_of("hub", "hub") != before
    assert "--restore-database" in engineer.deploy("roll-back", "--limit=hub", works=False)
    engineer.deploy("roll-back", "--restore-database", "--limit=hub")
    assert engineer.release_of("hub", "hub") == before
    assert engineer.get("rollouts") == rollouts


def test_a_spare_takes_a_dead_boards_place(engineer, hosts, wheel):
    hosts.set_cable("frame-2", "down")
    until(lambda: engineer.line("frame-2")["condition"] == "silent")
    last_roll = engineer.line("frame-2")["roll"]

    engineer.deploy("replace", "frame-2", "spare", f"--wheel={wheel}")
    until(lambda: (roll := engineer.line("frame-2")["roll"]) and roll != last_roll and roll["defects"])
    until(lambda: len(engineer.on("spare", "ls /var/lib/rollsight-node/engines").split()) >= 2)
    keys = {machine["name"]: machine["key"] for machine in engineer.get("machines")}
    assert keys["frame-2"] == engineer.on("spare", "rollsight-node node --print-key")


def test_removing_keeps_the_data_unless_it_is_purged(engineer):
    engineer.deploy("remove", "--yes", "--limit=frame-1")
    assert engineer.on("frame-1", "ls /var/lib/rollsight-node/state/secret.key")
    assert {machine["name"]: machine["key"] for machine in engineer.get("machines")}["frame-1"] is None
    engineer.deploy("remove", "--yes", "--purge")
    for host in ("hub", "worker", "frame-1", "spare"):
        assert not engineer.on(host, "find /etc /opt /usr/local /var/lib -name '*rollsight*' -prune")
