"""What a host needs in /opt/rollsight, made on the control machine.

A parcel is a shell script with an archive behind it, so a host needs no Python to unpack one. Its name
changes with its content, and it is never changed once unpacked.
"""

import hashlib
import platform as this_machine
import shutil
import tarfile
import tempfile
import zipfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from email import message_from_bytes
from pathlib import Path

from packaging.requirements import Requirement

from deploy.platforms import PYTHON_SERIES, PYTHON_VERSION, Platform, pins_text
from deploy.tools import cached, fingerprint, run
from engines.models.second_look import weights
from protocol.errors import InputError

HOME = Path("/opt/rollsight")
PYTHON = f"python-{PYTHON_VERSION}"
SITE_PACKAGES = f"lib/python{PYTHON_SERIES}/site-packages"

_CONDA_PLATFORMS = {"x86_64": "linux-64", "aarch64": "linux-aarch64"}
_UNPACK = """#!/bin/sh
set -e
umask 022
rm -rf {folder}.partial
mkdir -p {folder}.partial
tail -n +10 "$0" | tar -xz --no-same-owner -C {folder}.partial
chmod 755 {folder}.partial && sync -f {folder}.partial
mv {folder}.partial {folder}
exit
"""


@dataclass(frozen=True)
class Parcel:
    name: str
    script: Path

    @property
    def folder(self) -> Path:
        return HOME / self.name


def parcels_for(platform: Platform, wheel: Path, extras: Sequence[str]) -> dict[str, Parcel]:
    libraries = _libraries(platform, requirements_of(wheel, extras))
    return {
        "python": _parcel(
            PYTHON, lambda folder: _make_python(folder, platform.machine, HOME / PYTHON), platform.machine
        ),
        "libraries": libraries,
        "weights": _parcel(f"weights-{weights.SHA256[:12]}", _copy_weights),
        "release": _release(wheel, libraries),
    }


def requirements_of(wheel: Path, extras: Sequence[str]) -> list[str]:
    try:
        with zipfile.ZipFile(wheel) as archive:
            [name] = (name for name in archive.namelist() if name.endswith(".dist-info/METADATA"))
            metadata = message_from_bytes(archive.read(name))
    except (OSError, ValueError, zipfile.BadZipFile) as error:
        raise InputError(f"{wheel} is not a wheel of rollsight: {error}.") from error
    if unknown := set(extras) - set(metadata.get_all("Provides-Extra", [])):
        raise InputError(f"rollsight has no extra {', '.join(sorted(unknown))}.")
    wanted = set()
    for requirement in map(Requirement, metadata.get_all("Requires-Dist", [])):
        marker, requirement.marker = requirement.marker, None
        if marker is None or any(marker.evaluate({"extra": extra}) for extra in ("", *extras)):
            wanted.add(str(requirement))
    return sorted(wanted)


def schema_of(wheel: Path) -> str:
    """Differs between two releases whose hubs cannot share a database."""
    with zipfile.ZipFile(wheel) as archive:
        return fingerprint(sorted(name for name in archive.namelist() if "/migrations/versions/" in name))


def build_wheel(into: Path) -> Path:
    """Of the checkout that this runs from. The same files always give the same wheel."""
    checkout = Path(__file__).parents[1]
    if not (checkout / "pyproject.toml").exists():
        raise InputError(
            "This rollsight does not run from a checkout. Name the wheel to install with --wheel."
        )
    run(tool_python(), "-m", "hatchling", "build", "--target=wheel", f"--directory={into}", cwd=checkout)
    [wheel] = into.glob("*.whl")
    return wheel


def tool_python() -> Path:
    """The hosts' Python for this machine, since pip reads markers and writes bytecode for its own version."""

    def fill(folder: Path) -> None:
        _make_python(
            folder / "python", this_machine.machine(), folder.with_suffix("") / "python", "hatchling"
        )

    return cached(f"tools-{PYTHON_VERSION}", fill) / "python/bin/python3"


def pip(*arguments: object) -> str:
    return run(tool_python(), "-I", "-m", "pip", "--disable-pip-version-check", "--quiet", *arguments)


def source_archive(name: str, version: str) -> Path:
    def download(folder: Path) -> None:
        pip("download", "--no-deps", f"--no-binary={name}", f"--dest={folder}", f"{name}=={version}")

    [archive] = cached(f"{name}-{version}", download).iterdir()
    return archive


def _make_python(folder: Path, machine: str, prefix: Path, *also: str) -> None:
    run(
        *("micromamba", "create", "--yes", "--quiet", "--no-pyc", "--always-copy", "--override-channels"),
        *("--channel=conda-forge", f"--platform={_CONDA_PLATFORMS[machine]}"),
        *(f"--prefix={folder}", f"--relocate-prefix={prefix}", f"python={PYTHON_VERSION}", "pip", *also),
        # The oldest that a host may have, whatever this machine has.
        variables={"CONDA_OVERRIDE_GLIBC": "2.17"},
    )
    # It records where each package came from, and nothing on a host reads it.
    shutil.rmtree(folder / "conda-meta")


def _libraries(platform: Platform, requirements: Sequence[str]) -> Parcel:
    pins = pins_text(platform.pins())

    def install(folder: Path) -> None:
        (constraints := folder.with_name("constraints.txt")).write_text(pins)
        options = ("--no-compile", f"--target={folder}", f"--constraint={constraints}")
        pip("install", *options, *platform.pip_options(), *requirements)

    return _parcel(f"libraries-{fingerprint(str(platform), PYTHON_SERIES, pins, requirements)}", install)


def _copy_weights(folder: Path) -> None:
    folder.mkdir()
    shutil.copyfile(weights.weights_path(weights.SHA256), folder / weights.FILE_NAME)


def _release(wheel: Path, libraries: Parcel) -> Parcel:
    """A virtual environment with rollsight alone in it, so that most upgrades carry only a few megabytes."""

    def assemble(folder: Path) -> None:
        pip("install", "--no-deps", "--no-compile", f"--target={folder / SITE_PACKAGES}", wheel)
        shutil.rmtree(folder / SITE_PACKAGES / "bin")
        adding = f"import site; site.addsitedir({str(libraries.folder)!r})\n"
        (folder / SITE_PACKAGES / "libraries.pth").write_text(adding)
        (folder / "pyvenv.cfg").write_text(
            f"home = {HOME / PYTHON}/bin\ninclude-system-site-packages = false\n"
        )
        (folder / "bin").mkdir()
        (folder / "bin/python").symlink_to(HOME / PYTHON / "bin/python3")

    content = hashlib.sha256(wheel.read_bytes()).hexdigest()
    return _parcel(
        f"release-{wheel.name.split('-')[1]}-{fingerprint(content, libraries.name, PYTHON)}", assemble
    )


def _parcel(name: str, make: Callable[[Path], None], variant: str = "any") -> Parcel:
    def pack(kept: Path) -> None:
        with tempfile.TemporaryDirectory(dir=kept) as scratch, (kept / "unpack").open("wb") as script:
            make(folder := Path(scratch) / name)
            _compile(folder)
            script.write(_UNPACK.format(folder=HOME / name).encode())
            with tarfile.open(fileobj=script, mode="w:gz", compresslevel=1) as archive:
                archive.add(folder, ".", filter=_readable_by_all)

    return Parcel(name, cached(f"{name}-{variant}", pack) / "unpack")


def _compile(folder: Path) -> None:
    """Services cannot write bytecode beside their code, and would compile it at every start."""
    script = "import compileall, sys; compileall.main()"
    options = ("-qq", "-j0", "--invalidation-mode=unchecked-hash", "-x", "/tests?/")
    # Its exit status is dropped: some libraries ship files that are not valid Python.
    run(tool_python(), "-I", "-c", script, *options, folder)


def _readable_by_all(member: tarfile.TarInfo) -> tarfile.TarInfo:
    member.mode = 0o755 if member.mode & 0o100 else 0o644
    return member
