"""That the wheels exist takes the network, so `make check-pins` checks that."""

from pathlib import Path

import msgspec
import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from deploy.pinning import CHECKED_EXTRAS
from deploy.platforms import PLATFORMS, platform_of
from protocol.errors import InputError


@pytest.mark.parametrize("platform", PLATFORMS, ids=str)
def test_every_dependency_is_pinned_within_its_range(platform):
    project = msgspec.toml.decode((Path(__file__).parents[2] / "pyproject.toml").read_bytes())["project"]
    extras = (each for extra in CHECKED_EXTRAS for each in project["optional-dependencies"][extra])
    pins = platform.pins()
    for requirement in map(Requirement, (*project["dependencies"], *extras)):
        pin = pins.get(canonicalize_name(requirement.name))
        assert pin, f"Run `make pins`, for {requirement}"
        assert requirement.specifier.contains(pin, prereleases=True), f"Run `make pins`, for {requirement}"


@pytest.mark.parametrize(
    ("machine", "glibc", "expected"),
    [
        pytest.param("aarch64", "2.27", "aarch64-glibc2.27", id="jetpack-4.6"),
        pytest.param("aarch64", "2.36", "aarch64-glibc2.35", id="debian-12-on-arm"),
        pytest.param("x86_64", "2.41", "x86_64-glibc2.31", id="newer-pc"),
    ],
)
def test_a_host_gets_no_wheel_for_a_newer_glibc_than_its_own(machine, glibc, expected):
    platform = platform_of(machine, glibc)
    assert str(platform) == expected
    minors = [int(tag.split("_")[2]) for tag in platform.pip_options() if "manylinux_2_" in tag]
    assert max(minors) <= int(glibc[2:])


@pytest.mark.parametrize(("machine", "glibc"), [("armv7l", "2.36"), ("x86_64", "2.17")])
def test_another_kind_of_host_is_named(machine, glibc):
    with pytest.raises(InputError, match=f"{machine} with glibc {glibc}"):
        platform_of(machine, glibc)
