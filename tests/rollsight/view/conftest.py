import pytest

from engines.bundle import Engine
from engines.pieces.starters import with_starter_segmenter


@pytest.fixture(scope="session")
def segmenter_engine():
    return with_starter_segmenter(Engine.empty())
