import pytest

from benchmarks.rigs.gentl import GenTlRig
from benchmarks.rigs.rtsp import RtspServer
from node.sources.cameras import camera


@pytest.fixture(autouse=True)
def quick_retries(monkeypatch):
    monkeypatch.setattr(camera, "RETRY_AFTER_S", 0.1)


@pytest.fixture(scope="module")
def server():
    with RtspServer() as server:
        yield server


@pytest.fixture(scope="module")
def rig():
    with GenTlRig() as rig:
        yield rig
