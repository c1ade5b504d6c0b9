import re
from pathlib import Path

import pytest
from typer.testing import CliRunner

from node.settings import NodeSettings, WorkerSettings
from protocol.config import load_config
from protocol.errors import InputError
from protocol.keys import KeyPair
from rollsight.cli import app

MANUAL = Path(__file__).parents[2] / "docs" / "node.md"


@pytest.mark.parametrize("service", ["node", "worker"])
def test_the_manuals_settings_load_and_give_a_key(tmp_path, monkeypatch, service):
    [example] = re.findall(rf"```toml\n(# {service}\.toml.*?)```", MANUAL.read_text(), re.DOTALL)
    (tmp_path / "a.toml").write_text(re.sub("<.*key>", "ab" * 32, example))
    monkeypatch.setattr("signal.signal", lambda *_: None)
    result = CliRunner().invoke(app, [service, "--config", str(tmp_path / "a.toml"), "--print-key"])
    assert (
        result.output.strip() == KeyPair.load_or_create(tmp_path / f"{service}-state" / "secret.key").public
    )


@pytest.mark.parametrize("address", ["hub:5560", "tcp://hub", "tcp://ada:s3cret@hub:5560"])
def test_a_bad_address_is_refused_without_being_quoted(tmp_path, address):
    settings = f'state = "s"\nengines = "e"\n[hub]\naddress = "{address}"\npublic_key = "{"ab" * 32}"'
    (tmp_path / "a.toml").write_text(settings)
    with pytest.raises(InputError, match=r"as tcp://HOST:PORT - at `hub`") as refusal:
        load_config(tmp_path / "a.toml", WorkerSettings)
    assert address not in str(refusal.value)


def line_settings(tmp_path, tables):
    (tmp_path / "a.toml").write_text(
        f'state = "s"\nengines = "e"\n[hub]\naddress = "tcp://hub:1"\npublic_key = "{"ab" * 32}"\n{tables}'
    )
    return load_config(tmp_path / "a.toml", NodeSettings)


def test_the_manuals_line_loads(tmp_path):
    example = re.findall(r"```toml\n(.*?)```", MANUAL.with_name("position.md").read_text(), re.DOTALL)[0]
    assert [camera.name for camera in line_settings(tmp_path, example).cameras] == ["left", "right"]


USB = '[[camera]]\nmm_per_px = 1\nsource = { kind = "usb" }\n'
FILES = '[camera]\nmm_per_px = 1\nsource = { kind = "files", path = "a" }\n'


@pytest.mark.parametrize(
    ("tables", "cause"),
    [
        pytest.param(USB + USB, "a name of its own", id="same-name"),
        pytest.param(FILES + '[position]\nkind = "triggered"', "their own positions", id="files-by-encoder"),
        pytest.param(
            USB + '[position]\nkind = "serial"\nport = "a"\nmm_per_count = 0', "cannot be 0", id="no-scale"
        ),
    ],
)
def test_a_line_that_cannot_work_is_refused(tmp_path, tables, cause):
    with pytest.raises(InputError, match=cause):
        line_settings(tmp_path, tables)


def test_the_manuals_station_loads(tmp_path):
    [example] = re.findall(r"```toml\n(.*?)```", MANUAL.with_name("pieces.md").read_text(), re.DOTALL)
    assert line_settings(tmp_path, example).signals.gate.after_ms == 1_500


VIEW = '[pieces]\narrive = "view"\n'


@pytest.mark.parametrize(
    ("tables", "cause"),
    [
        pytest.param("[signals]\naccept = { gpio = 1, after_ms = 500 }", "need a .pieces. table", id="cloth"),
        pytest.param(VIEW + "[signals]\naccept = { gpio = 1 }", "exactly one of after_ms", id="nowhere"),
        pytest.param(
            VIEW + "[signals]\nreject = { gpio = 1, downstream_mm = 9 }", "encoder", id="no-encoder"
        ),
        pytest.param('[pieces]\narrive = "sensor"', "go together", id="no-sensor"),
        pytest.param(USB + 'name = "second"\n' + VIEW, "one camera", id="two-cameras"),
    ],
)
def test_a_station_that_cannot_work_is_refused(tmp_path, tables, cause):
    with pytest.raises(InputError, match=cause):
        line_settings(tmp_path, USB + tables)
