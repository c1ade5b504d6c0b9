import re
from pathlib import Path

import pytest
from typer.testing import CliRunner

from node.settings import WorkerSettings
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
