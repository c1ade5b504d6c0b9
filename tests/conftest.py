import os
import shutil
from pathlib import Path

import pytest
from hypothesis import settings

# As the command does: idle BLAS threads spin against ours, and learning takes several times as long.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
# So do torch's, against the tests that run beside it.
os.environ.setdefault("OMP_NUM_THREADS", "1")

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")

DATA_FOLDER = Path(os.environ.get("ROLLSIGHT_DATA", Path(__file__).parents[2] / "shared" / "data"))

# Long files start first, so that no core idles at the end. Those of many processes are kept apart.
FIRST = (
    "system/test_line.py",
    "engines/learn/",
    "hub/test_service.py",
    "system/test_inspect.py",
    "engines/",
    "system/test_floor.py",
    "hub/jobs/",
    "rollsight/",
    "system/test_demo.py",
    "hub/",
    "system/",
    "install/",
    "gpu/",
)


def pytest_collection_modifyitems(items):
    items.sort(key=lambda item: [item.nodeid.startswith(f"tests/{start}") for start in FIRST], reverse=True)


@pytest.fixture(scope="session")
def real_data():
    if not DATA_FOLDER.is_dir():
        pytest.skip(f"no real images at {DATA_FOLDER}: set ROLLSIGHT_DATA")
    return DATA_FOLDER


@pytest.fixture(scope="session")
def quick_web():
    """Makes generated webs of the article that `quick_engine` knows."""
    from engines.data.web import GeneratedWeb

    return lambda flaws_per_frame=0.0: GeneratedWeb(7, "plain", 768, 256, flaws_per_frame)


@pytest.fixture(scope="session")
def quick_engine(quick_web):
    """Learned at 0.25 mm a pixel, with no second look, from frames that no test inspects."""
    from engines.learn import learn

    frames = [(str(index), quick_web().frame(index)[0]) for index in range(10_000, 10_800, 50)]
    return learn(frames, 0.25, second_look=False, quick=True, progress=lambda _: None).engine


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        yield chromium
        chromium.close()


@pytest.fixture
def page(browser):
    """Fails the test on any script error, and on anything that the content security policy blocks."""
    errors = []
    with browser.new_context(viewport={"width": 1280, "height": 900}) as context:
        context.set_default_timeout(20_000)
        page = context.new_page()
        page.on("pageerror", errors.append)
        page.on("console", lambda message: "Content Security" in message.text and errors.append(message.text))
        yield page
    assert not errors
