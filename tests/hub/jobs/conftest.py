import shutil
from contextlib import closing

import pytest

from hub.jobs.dispatcher import Dispatcher
from tests.hub.jobs.mill import Mill


@pytest.fixture
def redis_server():
    return shutil.which("redis-server") or pytest.skip("redis-server is not installed")


@pytest.fixture
def mill(office, quick_engine):
    return Mill(office, quick_engine)


@pytest.fixture
def dispatcher(office):
    with closing(Dispatcher(office)) as running:
        yield running
