import ssl
import subprocess
import sys
from contextlib import closing

import pytest
from msgspec.structs import replace

from hub.grafana.client import Grafana, GrafanaError
from hub.grafana.dashboards import dashboards
from hub.grafana.settings import GrafanaSettings
from hub.grafana.sync import sync
from hub.settings import HubSettings
from hub.web.tls import tls_files
from protocol.config import load_config
from protocol.errors import InputError
from tests.hub.grafana.fake_grafana import ORGANISATION, TOKEN

PROMETHEUS = "http://prometheus.example:9090"


def changes(grafana, prometheus_url=PROMETHEUS):
    return {what: outcome for outcome, what in sync(grafana, prometheus_url) if outcome != "unchanged"}


def settings_file(tmp_path, **table):
    lines = ['folder = "hub"', "[grafana]", *(f'{key} = "{value}"' for key, value in table.items())]
    (path := tmp_path / "hub.toml").write_text("\n".join(lines))
    return path


def test_the_command_provisions_everything_and_then_changes_nothing(fake, tmp_path):
    config = settings_file(tmp_path, url=fake.url, token=f" {TOKEN}\\n")
    command = [sys.executable, "-m", "rollsight", "grafana", "sync", "--config", config]
    first = subprocess.check_output(command, text=True).splitlines()
    assert [line.split()[0] for line in first] == ["created"] * 12 == ["created"] * len(fake.writes)
    titles = {each["dashboard"]["title"] for each in fake.dashboards.values()}
    assert titles == {"Fleet", "Line", "Quality", "Engine health"}
    assert {(rule["orgID"], rule["provenance"]) for rule in fake.rules.values()} == {(ORGANISATION, "")}

    again = subprocess.check_output(command, text=True).splitlines()
    assert again == [line.replace("created", "unchanged") for line in first]
    assert len(fake.writes) == 12


def test_requests_suit_grafanas_own_description_of_its_api(contract, fake, grafana):
    if contract is None:
        pytest.skip("no contracts/grafana-openapi.json beside the data folder, so no schema is checked")
    assert changes(grafana)
    assert fake.faults == []
    grafana.ask("POST", "/folders", {"uid": "other", "title": "Other", "colour": "red"})
    assert "colour" in fake.faults.pop()
    fake.faults.clear()


def test_only_what_differs_is_put_right_and_the_mills_own_choices_stay(fake, grafana):
    changes(grafana)
    fake.dashboards["rollsight-fleet"]["dashboard"]["panels"].pop()
    fake.dashboards["rollsight-line"]["meta"]["folderUid"] = ""
    del fake.rules["rollsight-node-silent"]
    choices = {"isPaused": True, "notification_settings": {"receiver": "night shift"}}
    fake.rules["rollsight-defect-burst"] |= choices | {"for": "1h", "labels": {"team": "weaving"}}
    fake.sources["rollsight-prometheus"] |= {"basicAuth": True, "jsonData": {"timeInterval": "1m"}}
    assert changes(grafana, "http://elsewhere.example") == {
        "data source rollsight": "updated",
        "dashboard Fleet": "updated",
        "dashboard Line": "updated",
        "alert rule Node silent": "created",
        "alert rule Defect burst": "updated",
    }
    rule, source = fake.rules["rollsight-defect-burst"], fake.sources["rollsight-prometheus"]
    assert rule.items() >= choices.items()
    assert (rule["for"], rule["labels"]["team"]) == ("1m", "weaving")
    assert (source["basicAuth"], source["jsonData"]) == (True, {"timeInterval": "1m"})
    assert changes(grafana, "http://elsewhere.example") == {}


@pytest.mark.parametrize("status", [409, 412])
def test_a_folder_that_another_sync_has_just_made_is_taken(fake, grafana, status):
    def get_there_first(method, path):
        if (method, path) == ("POST", "/folders"):
            fake.folders["rollsight"] = {"uid": "rollsight"}
            return status, {"message": "exists"}
        return None

    fake.interfere = get_there_first
    assert len(changes(grafana)) == 11


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        pytest.param((401, {"message": f"bad key {TOKEN}"}), "Check `token`", id="token-quoted-back"),
        pytest.param((403, {"message": "denied"}), "role Admin", id="too-low-a-role"),
        pytest.param((404, "nothing here"), "Check `url`", id="wrong-path"),
        pytest.param((500, {"message": "database is locked"}), "database is locked", id="broken"),
        pytest.param((502, "<p class=message>Bad gateway"), "other than JSON", id="proxys-error-page"),
        pytest.param((200, "<h1>Log in</h1>"), "other than JSON", id="login-page"),
        pytest.param((301, {}), "redirects", id="redirect"),
        pytest.param("hang", "did not answer", id="hang"),
    ],
)
def test_a_failure_is_named_without_the_token(fake, monkeypatch, answer, cause):
    if answer == "hang":
        monkeypatch.setattr("hub.grafana.client.TIMEOUT_S", 0.05)
    fake.interfere = lambda *_: answer
    grafana = Grafana(GrafanaSettings(fake.url, TOKEN))
    with closing(grafana), pytest.raises(GrafanaError, match=cause) as caught:
        changes(grafana)
    assert TOKEN not in str(caught.value)
    assert caught.value.__context__ is None


def test_https_needs_a_trusted_certificate(fake, tmp_path):
    certificate, key = tls_files(HubSettings(tmp_path, console_names=("127.0.0.1",)), False)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    fake.server.socket = context.wrap_socket(fake.server.socket, server_side=True)
    settings = GrafanaSettings(fake.url.replace("http", "https"), TOKEN)
    for ca_file, cause in ((None, "ca_file"), (tmp_path / "missing.pem", "missing.pem")):
        grafana = Grafana(replace(settings, ca_file=ca_file))
        with closing(grafana), pytest.raises(GrafanaError, match=cause):
            changes(grafana)
    with closing(Grafana(replace(settings, ca_file=certificate))) as grafana:
        assert changes(grafana)


@pytest.mark.parametrize(
    ("table", "named"),
    [
        pytest.param({"url": "grafana.example:3000"}, "`url`", id="no-scheme"),
        pytest.param({"url": "http://grafana.example:port"}, "`url`", id="bad-port"),
        pytest.param({"url": "http://ada:secret@grafana.example"}, "`url`", id="password"),
        pytest.param({"prometheus_url": "http://p.example?secret"}, "`prometheus_url`", id="query"),
        pytest.param({"token": "secret\\nsecret"}, "`token`", id="two-lines"),
        pytest.param({"token": ""}, "`token`", id="no-token"),
    ],
)
def test_bad_settings_are_named_and_not_quoted(tmp_path, table, named):
    path = settings_file(tmp_path, **{"url": "http://grafana.example", "token": "secret"} | table)
    with pytest.raises(InputError, match=named) as caught:
        load_config(path, HubSettings)
    assert "secret" not in str(caught.value)


def test_no_panel_makes_missing_data_look_well():
    for panel in (panel for dashboard in dashboards() for panel in dashboard["panels"]):
        defaults = panel["fieldConfig"]["defaults"]
        assert defaults["noValue"] == "No data"
        if panel["type"] == "timeseries":
            assert defaults["custom"]["spanNulls"] is False
        else:
            assert all(target["instant"] for target in panel["targets"])
        if panel["type"] == "stat":
            assert defaults["thresholds"]["steps"] == [{"color": "red"}]
