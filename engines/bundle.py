"""The engine file: a zip of a manifest and the files that it lists, with no pickle."""

import hashlib
import os
import zipfile
import zlib
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import IO, Any

import msgspec

from engines.archive import Archive
from engines.manifest import FORMAT, Manifest
from engines.runtimes.cpu import CPU
from engines.runtimes.device import Device
from protocol.errors import InputError

MANIFEST_NAME = "manifest.json"
MOST_MANIFEST_BYTES = 4 << 20
LONGEST_CAUSE = 200
# zipfile reports a password as a RuntimeError, which deeply nested JSON is too, and a bad offset as OSError.
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, KeyError, ValueError, RuntimeError, OSError)


class _Version(msgspec.Struct):
    format: int


def sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


@dataclass(frozen=True)
class Engine:
    manifest: Manifest
    files: Mapping[str, bytes] = field(repr=False)
    # Kept as stored, so that the id outlives any change in how a manifest is written.
    manifest_json: bytes = field(repr=False)
    # Not stored in the file.
    device: Device = field(default=CPU, compare=False)

    @property
    def id(self) -> str:
        return sha256(self.manifest_json)

    @classmethod
    def empty(cls) -> "Engine":
        return cls(Manifest(), {}, msgspec.json.encode(Manifest()))

    def on(self, device: Device) -> "Engine":
        """The same engine, with its models to be run on `device`."""
        return replace(self, device=device)

    def changed(self, step: str, files: Mapping[str, bytes], **manifest_fields: Any) -> "Engine":
        """A copy with these files and fields added or replaced, and `step` noted in its origin."""
        files = {**self.files, **files}
        manifest = msgspec.structs.replace(
            self.manifest,
            origin=(*self.manifest.origin, step),
            checksums={name: sha256(content) for name, content in sorted(files.items())},
            **manifest_fields,
        )
        return Engine(manifest, files, msgspec.json.format(msgspec.json.encode(manifest)), self.device)

    def without(self, *names: str) -> "Engine":
        """A copy that lacks these files once it is next changed."""
        return replace(self, files={key: self.files[key] for key in self.files if key not in names})

    def save(self, path: Path) -> None:
        # Whoever has the old file open, or loses power now, still has a whole engine.
        partial = path.with_name(f".{path.name}.partial")
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            with partial.open("wb") as file:
                self.write(file)
                file.flush()
                os.fsync(file.fileno())
            partial.replace(path)
        except OSError as error:
            raise InputError(f"Cannot write the engine {path}: {error.strerror}.") from error

    def write(self, file: IO[bytes]) -> None:
        with zipfile.ZipFile(file, "w") as archive:
            for name, content in {MANIFEST_NAME: self.manifest_json, **self.files}.items():
                archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)

    @classmethod
    def load(cls, path: Path) -> "Engine":
        try:
            file = path.open("rb")
        except OSError as error:
            raise InputError(f"Cannot read the engine {path}: {error.strerror}.") from error
        with file:
            return cls.read(file, str(path))

    @classmethod
    def read(cls, file: IO[bytes], called: str) -> "Engine":
        """Raises nothing but `InputError`, whatever the file holds."""
        try:
            archive = Archive(file)
            manifest_json = archive.read(MANIFEST_NAME, MOST_MANIFEST_BYTES)
            if msgspec.json.decode(manifest_json, type=_Version).format > FORMAT:
                raise InputError(f"The engine {called} was made by a newer rollsight. Upgrade this one.")
            manifest = msgspec.json.decode(manifest_json, type=Manifest)
            files = {name: archive.read(name) for name in manifest.checksums}
        except _DAMAGE as error:
            cause = " ".join(str(error)[:LONGEST_CAUSE].split())
            raise InputError(f"{called} is not a whole rollsight engine: {cause}.") from error
        for name, content in files.items():
            if sha256(content) != manifest.checksums[name]:
                raise InputError(f"The engine {called} is damaged: {name} does not match its checksum.")
        return cls(manifest, files, manifest_json)
