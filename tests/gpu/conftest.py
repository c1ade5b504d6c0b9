import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.gpu.fake_gpu import FakeGpu

# The last releases for Python 3.6.
OLD_PACKAGES = ["numpy==1.19.5", "onnxruntime==1.10.0"]


@pytest.fixture
def gpu(tmp_path):
    return FakeGpu(tmp_path)


def _set_up(what, *command):
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        pytest.skip(f"THE RUNNER IS UNTESTED ON PYTHON 3.6: could not install {what}: {done.stderr[-300:]}")


@pytest.fixture(scope="session")
def python_36():
    """A real Python 3.6, and a folder of packages for it. They are kept in the virtual environment."""
    home = Path(sys.prefix, "python3.6")
    pyenv = Path(os.environ.get("PYENV_ROOT", Path.home() / ".pyenv"))
    python = next(pyenv.glob("versions/3.6.*/bin/python"), home / "conda/bin/python")
    if not python.exists():
        if not shutil.which("micromamba"):
            pytest.skip(
                "THE RUNNER IS UNTESTED ON PYTHON 3.6: install that with pyenv, or install micromamba"
            )
        _set_up(
            "Python 3.6", "micromamba", "create", "-yp", home / "conda", "-c", "conda-forge", "python=3.6"
        )
    packages = home / "packages"
    if not packages.exists():
        options = ["--python-version=3.6", "--only-binary=:all:", "--no-deps", "--no-compile"]
        _set_up(
            "its packages", sys.executable, "-m", "pip", "install", "-t", packages, *options, *OLD_PACKAGES
        )
    return python, packages
