from contextlib import closing

import pytest

from hub.grafana.client import Grafana
from hub.grafana.settings import GrafanaSettings
from tests.conftest import DATA_FOLDER
from tests.hub.grafana.fake_grafana import TOKEN, Contract, FakeGrafana


@pytest.fixture(scope="session")
def contract():
    """None where the file is absent. Its licence keeps it out of this repository."""
    path = DATA_FOLDER.parent / "contracts" / "grafana-openapi.json"
    return Contract(path) if path.exists() else None


@pytest.fixture
def fake(contract):
    with closing(FakeGrafana(contract, prefix="/grafana")) as server:
        yield server
    assert server.faults == []


@pytest.fixture
def grafana(fake):
    with closing(Grafana(GrafanaSettings(f"{fake.url}/", TOKEN))) as client:
        yield client
