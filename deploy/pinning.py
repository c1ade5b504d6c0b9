"""`python -m deploy.pinning write|check`: the pins, and the proof that each platform has wheels for them."""

import json
import sys
import tempfile
from collections.abc import Iterable, Sequence
from importlib import metadata
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from deploy.parcels import build_wheel, pip, requirements_of
from deploy.platforms import COMMON_PINS, PLATFORMS, PYTHON_SERIES, Platform, pins_text

# Training is left out: it is for job runners, which are PCs.
CHECKED_EXTRAS = ("deploy", "gige", "postgres")
_HEADING = f"# Written by `make pins`, for Python {PYTHON_SERIES}."


def installed_versions(requirements: Iterable[str]) -> dict[str, str]:
    """Of these and all that they need, in this environment: the versions that the tests have run on."""
    versions: dict[str, str] = {}
    waiting, seen = [Requirement(each) for each in requirements], set()
    while waiting:
        requirement = waiting.pop()
        if (key := (requirement.name, frozenset(requirement.extras))) in seen:
            continue
        seen.add(key)
        versions[canonicalize_name(requirement.name)] = metadata.version(requirement.name)
        for needed in map(Requirement, metadata.requires(requirement.name) or ()):
            extras = ("", *requirement.extras)
            if needed.marker is None or any(needed.marker.evaluate({"extra": extra}) for extra in extras):
                waiting.append(needed)
    return versions


def resolve(platform: Platform, requirements: Sequence[str], constraints: str) -> dict[str, str]:
    """Raises InputError if something has no wheel that suits the platform."""
    with tempfile.TemporaryDirectory() as scratch:
        (file := Path(scratch, "constraints.txt")).write_text(constraints)
        options = (
            "--dry-run",
            "--ignore-installed",
            "--report=-",
            f"--target={scratch}",
            f"--constraint={file}",
        )
        report = json.loads(pip("install", *options, *platform.pip_options(), *requirements))
    found = (each["metadata"] for each in report["install"])
    return {canonicalize_name(each["name"]): each["version"] for each in found}


def write(wheel: Path) -> None:
    common = installed_versions(requirements_of(wheel, (*CHECKED_EXTRAS, "train")))
    COMMON_PINS.write_text(f"{_HEADING}\n{pins_text(common)}")
    for platform in PLATFORMS:
        suitable = resolve(platform, requirements_of(wheel, CHECKED_EXTRAS), pins_text(common, "<="))
        own = dict(suitable.items() - common.items())
        platform.own_pins.unlink(missing_ok=True)
        if own:
            note = f"# For {platform.systems}, these take the place of the common pins."
            platform.own_pins.write_text(f"{_HEADING}\n{note}\n{pins_text(own)}")
        print(f"{platform}: {len(suitable)} wheels, {len(own)} with pins of its own")


def check(wheel: Path) -> None:
    for platform in PLATFORMS:
        pins = platform.pins()
        found = resolve(platform, requirements_of(wheel, CHECKED_EXTRAS), pins_text(pins))
        if unpinned := found.keys() - pins.keys():
            sys.exit(f"{platform}: {', '.join(sorted(unpinned))} must be pinned. Run `make pins`.")
        print(f"{platform} ({platform.systems}): all {len(found)} pinned packages have a wheel")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        {"write": write, "check": check}[sys.argv[1]](build_wheel(Path(folder)))
