"""Reading an engine's zip within limits. Nothing is ever unpacked to the disk."""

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

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self.seek, self.tell, self.seekable = file.seek, file.tell, file.seekable
        self.is_listing = True

    def read(self, size: int = -1) -> bytes:
        if self.is_listing and size > MOST_LISTING_BYTES:
            raise ValueError(f"its list of files is over {MOST_LISTING_BYTES >> 10} KiB")
        return self._file.read(size)


class Archive:
    """Raises ValueError past a limit, and whatever zipfile does for a damaged file."""

    def __init__(self, file: IO[bytes]) -> None:
        rationed = _Rationed(file)
        self._zip = zipfile.ZipFile(cast(IO[bytes], rationed))
        rationed.is_listing = False
        members = self._zip.infolist()
        if len(members) > MOST_MEMBERS:
            raise ValueError(f"it has over {MOST_MEMBERS} files")
        if sum(member.file_size for member in members) > MOST_UNPACKED_BYTES:
            raise ValueError(f"it unpacks to over {MOST_UNPACKED_BYTES >> 30} GiB")
        if len({member.filename for member in members}) < len(members):
            raise ValueError("two of its files have the same name")

    def read(self, name: str, most_bytes: int = MOST_UNPACKED_BYTES) -> bytes:
        if not _PLAIN_NAME.fullmatch(name):
            raise ValueError(f"{name[:100]!r} is not a plain name, at most three folders deep")
        member = self._zip.getinfo(name)
        if member.file_size > most_bytes:
            raise ValueError(f"{name} is over {most_bytes >> 20} MiB")
        if member.compress_type not in _METHODS:
            raise ValueError(f"{name} is neither stored nor deflated")
        with self._zip.open(member) as packed:
            # Asked for everything, zipfile would unpack all of a file that lies about its size.
            return packed.read(member.file_size)
