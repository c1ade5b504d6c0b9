"""Reading a zip within limits. An engine's is never unpacked to the disk."""

import re
import zipfile
from typing import IO, cast

MOST_UNPACKED_BYTES = 1 << 30
MOST_MEMBERS = 256
# zipfile reads the whole list of members before it can be asked how many there are.
MOST_LISTING_BYTES = 256 << 10
# Other methods cannot be unpacked a bounded piece at a time.
_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
_PLAIN_NAME = re.compile(r"(\w[\w.-]{0,99}/){0,3}\w[\w.-]{0,99}")


class _Rationed:
    """A file that can refuse large reads."""

    def __init__(self, file: IO[bytes], most_listing_bytes: int) -> None:
        self._file, self._most_listing_bytes = file, most_listing_bytes
        self.seek, self.tell, self.seekable = file.seek, file.tell, file.seekable
        self.is_listing = True

    def read(self, size: int = -1) -> bytes:
        if self.is_listing and size > self._most_listing_bytes:
            raise ValueError(f"its list of files is over {self._most_listing_bytes >> 10} KiB")
        return self._file.read(size)


def open_zip(file: IO[bytes], most_members: int, most_listing_bytes: int) -> zipfile.ZipFile:
    """Raises ValueError past a limit, and whatever zipfile does for a damaged file."""
    rationed = _Rationed(file, most_listing_bytes)
    archive = zipfile.ZipFile(cast(IO[bytes], rationed))
    rationed.is_listing = False
    members = archive.infolist()
    if len(members) > most_members:
        raise ValueError(f"it has over {most_members} files")
    if sum(member.file_size for member in members) > MOST_UNPACKED_BYTES:
        raise ValueError(f"it unpacks to over {MOST_UNPACKED_BYTES >> 30} GiB")
    if len({member.filename for member in members}) < len(members):
        raise ValueError("two of its files have the same name")
    return archive


def read_member(archive: zipfile.ZipFile, member: zipfile.ZipInfo, most_bytes: int) -> bytes:
    if member.file_size > most_bytes:
        raise ValueError(f"{member.filename} is over {most_bytes >> 20} MiB")
    if member.compress_type not in _METHODS:
        raise ValueError(f"{member.filename} is neither stored nor deflated")
    with archive.open(member) as packed:
        # Asked for everything, zipfile would unpack all of a file that lies about its size.
        return packed.read(member.file_size)


class Archive:
    """An engine's. It raises as `open_zip` does."""

    def __init__(self, file: IO[bytes]) -> None:
        self._zip = open_zip(file, MOST_MEMBERS, MOST_LISTING_BYTES)

    def read(self, name: str, most_bytes: int = MOST_UNPACKED_BYTES) -> bytes:
        if not _PLAIN_NAME.fullmatch(name):
            raise ValueError(f"{name[:100]!r} is not a plain name, at most three folders deep")
        return read_member(self._zip, self._zip.getinfo(name), most_bytes)
