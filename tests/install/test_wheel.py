"""The wheel, beside this environment's libraries. `make test-install` fetches those afresh too."""

import subprocess
import sys
import sysconfig
import zipfile
from pathlib import Path

import pytest

from tests.install.installed import CHECKOUT, Installed

PACKAGES = ("protocol", "engines", "deploy", "node", "hub", "rollsight")
# A new kind of file is shipped on purpose, by naming it here.
SUFFIXES = {".py", ".html", ".css", ".js", ".svg", ".typ", ".po", ".pot", ".onnx", ".json", ".txt"}
SUFFIXES |= {".yml", ".j2", ".cfg", ".conf", ".sh"}
MOST_STARTER_BYTES = 5_000_000


@pytest.fixture(scope="module")
def contents(wheel):
    with zipfile.ZipFile(wheel) as archive:
        return {Path(name): archive.read(name) for name in archive.namelist()}


@pytest.fixture(scope="module")
def installed(wheel, tmp_path_factory):
    installed = Installed(tmp_path_factory.mktemp("elsewhere"), sys.executable, "--without-pip")
    pip = [sys.executable, "-m", "pip", "--python", installed.bin / "python", "install"]
    subprocess.run(
        [*pip, "--no-index", "--no-deps", "--no-compile", wheel], env=installed.environment, check=True
    )
    # Python reads no .pth files in a folder that is named so, and thus never finds the checkout.
    [packages] = installed.bin.parent.glob("lib/*/site-packages")
    (packages / "libraries.pth").write_text(sysconfig.get_path("purelib"))
    return installed


def test_it_has_each_file_of_the_packages_and_nothing_stray(contents):
    found = (path.relative_to(CHECKOUT) for name in PACKAGES for path in (CHECKOUT / name).rglob("*.*"))
    sources = {
        path for path in found if not any(part.startswith((".", "__pycache__")) for part in path.parts)
    }
    shipped = {path for path in contents if not path.parts[0].endswith(".dist-info")}
    assert shipped == sources
    assert [path for path in shipped if path.suffix not in SUFFIXES] == []
    assert [path for path in shipped if contents[path] != (CHECKOUT / path).read_bytes()] == []


def test_it_has_the_licence(contents):
    [licence] = (content for path, content in contents.items() if path.name == "LICENSE")
    assert all(part in licence for part in (b"Version 2.0, January 2004", b"END OF TERMS AND CONDITIONS"))


def test_the_starters_stay_small(contents):
    sizes = [len(content) for path, content in contents.items() if path.is_relative_to("engines/starters")]
    assert 0 < sum(sizes) <= MOST_STARTER_BYTES


def test_once_installed_it_finds_its_files(installed):
    installed.assert_finds_its_files()


def test_once_installed_it_inspects_a_roll(installed, quick_engine, quick_web):
    quick_engine.save(installed.folder / "poplin.engine")
    installed.assert_finds_a_hole("poplin.engine", quick_web())
