"""Debian packages for a host that is offline, fetched by this machine's apt as the host's own would.

The host sends its apt sources, its keys and its list of what is installed, so signatures are checked as
usual and only what it lacks is fetched.
"""

import io
import re
import tarfile
import tempfile
from collections.abc import Sequence
from pathlib import Path

from deploy.tools import cached, fingerprint, run

_FOLDERS = ("etc/apt/preferences.d", "var/lib/apt/lists/partial", "var/cache/apt/archives/partial")


def missing_debs(apt_state: bytes, architecture: str, packages: Sequence[str]) -> Path:
    """A tar file of them. `apt_state` is a gzipped tar of the host's files."""
    with tarfile.open(fileobj=io.BytesIO(apt_state)) as archive:
        files = {
            member.name: content.read()
            for member in archive
            if member.isfile() and (content := archive.extractfile(member))
        }

    def download(kept: Path) -> None:
        with tempfile.TemporaryDirectory(dir=kept) as scratch:
            root = Path(scratch)
            _lay_out(root, files)
            options = [
                f"-oDir={root}",
                f"-oDir::State::status={root}/var/lib/dpkg/status",
                f"-oAPT::Architecture={architecture}",
                f"-oAPT::Architectures={architecture}",
                "-oDebug::NoLocking=1",
                "-oAcquire::Languages=none",
            ]
            run("apt-get", "update", *options)
            run(
                "apt-get",
                "install",
                "--yes",
                "--download-only",
                "--no-install-recommends",
                *options,
                *packages,
            )
            with tarfile.open(kept / "debs.tar", "w") as archive:
                for deb in sorted(root.glob("var/cache/apt/archives/*.deb")):
                    archive.add(deb, deb.name)

    return (
        cached(f"debs-{fingerprint(sorted(files.items()), architecture, sorted(packages))}", download)
        / "debs.tar"
    )


def _lay_out(root: Path, files: dict[str, bytes]) -> None:
    for folder in _FOLDERS:
        (root / folder).mkdir(parents=True)
    for name, content in files.items():
        path = (root / name).resolve()
        if not path.is_relative_to(root.resolve()):
            continue
        if name.startswith("etc/apt/sources.list"):
            content = re.sub(rb"(?i)(signed-by[=:] *)/", lambda found: found[1] + bytes(root) + b"/", content)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
