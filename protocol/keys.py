"""CURVE keys. They are written in hexadecimal, which is safe in a shell, a URL and a TOML file."""

import re
import secrets
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated

import zmq
from msgspec import Meta
from zmq.utils import z85

from protocol.drafts import draft_in
from protocol.errors import InputError

KEY_BYTES = 32
KEY_PATTERN = f"^[0-9a-f]{{{2 * KEY_BYTES}}}$"

PublicKey = Annotated[str, Meta(pattern=KEY_PATTERN)]


@dataclass(frozen=True)
class KeyPair:
    secret: bytes = field(repr=False)

    @property
    def public(self) -> str:
        return bytes(z85.decode(zmq.curve_public(z85.encode(self.secret)))).hex()

    @classmethod
    def generate(cls) -> "KeyPair":
        return cls(secrets.token_bytes(KEY_BYTES))

    @classmethod
    def load_or_create(cls, path: Path) -> "KeyPair":
        """The pair whose secret is in this file. A new file, or folder for it, is only its owner's."""
        try:
            if not path.exists():
                path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
                # Another process may be making one too, and then both use the first.
                with draft_in(path.parent) as draft, suppress(FileExistsError):
                    draft.file.write(f"{cls.generate().secret.hex()}\n".encode())
                    draft.keep_as(path, replace=False)
            text = path.read_text(errors="replace").strip()
        except OSError as error:
            raise InputError(f"Cannot use the key file {path}: {error.strerror}.") from error
        if not re.match(KEY_PATTERN, text):
            raise InputError(f"{path} is not a key file: it should hold {2 * KEY_BYTES} hexadecimal digits.")
        return cls(bytes.fromhex(text))
