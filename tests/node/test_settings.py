import re
from pathlib import Path

import pytest
from typer.testing import CliRunner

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
