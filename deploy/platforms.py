"""The kinds of host that there are wheels for, and the versions that each gets."""

from dataclasses import dataclass
from pathlib import Path

from protocol.errors import InputError

PYTHON_VERSION = "3.11.15"
PYTHON_SERIES = PYTHON_VERSION.rpartition(".")[0]
PINS = Path(__file__).with_name("pins")
COMMON_PINS = PINS / "constraints.txt"
_OLDEST_GLIBC_MINOR = 17


@dataclass(frozen=True)
class Platform:
    machine: str
    glibc_minor: int
    systems: str

    def __str__(self) -> str:
        return f"{self.machine}-glibc2.{self.glibc_minor}"

    @property
    def own_pins(self) -> Path:
        """Older versions of what has no wheel for this platform at its common version."""
        return PINS / f"{self}.txt"

    def pins(self) -> dict[str, str]:
        return read_pins(COMMON_PINS) | (read_pins(self.own_pins) if self.own_pins.exists() else {})

    def pip_options(self) -> list[str]:
        minors = range(self.glibc_minor, _OLDEST_GLIBC_MINOR - 1, -1)
        tags = [*(f"manylinux_2_{minor}" for minor in minors), "manylinux2014"]
        return [
            "--only-binary=:all:",
            f"--python-version={PYTHON_SERIES}",
            *(f"--platform={tag}_{self.machine}" for tag in tags),
        ]


# Each machine's newest first.
PLATFORMS = (
    Platform("x86_64", 31, "Ubuntu 20.04, Debian 11 and later"),
    Platform("aarch64", 39, "JetPack 7"),
    Platform("aarch64", 35, "JetPack 6"),
    Platform("aarch64", 31, "JetPack 5"),
    Platform("aarch64", 27, "JetPack 4.6"),
)


def platform_of(machine: str, glibc: str) -> Platform:
    minor = int(glibc.split(".")[1])
    for platform in PLATFORMS:
        if platform.machine == machine and platform.glibc_minor <= minor:
            return platform
    known = ", ".join(f"{each} ({each.systems})" for each in PLATFORMS)
    raise InputError(f"There are no wheels for {machine} with glibc {glibc}. There are for {known}.")


def read_pins(path: Path) -> dict[str, str]:
    lines = (line for line in path.read_text().splitlines() if line and not line.startswith("#"))
    return {name: version for name, _, version in (line.partition("==") for line in lines)}


def pins_text(pins: dict[str, str], relation: str = "==") -> str:
    return "".join(f"{name}{relation}{version}\n" for name, version in sorted(pins.items()))
