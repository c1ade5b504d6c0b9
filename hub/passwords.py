"""Hashing passwords and checking them."""

import threading
import unicodedata

from argon2 import PasswordHasher
from argon2.exceptions import VerifyMismatchError

from protocol.errors import InputError

SHORTEST_PASSWORD = 8
LONGEST_PASSWORD = 1_000

_hasher = PasswordHasher()
# A hash takes 64 MB and a core. One at a time leaves the rest of the hub alone, however many are guessed.
_hashing = threading.Lock()


def hash_of_new(password: str) -> str:
    if len(password) < SHORTEST_PASSWORD:
        raise InputError(f"That password is too short: use at least {SHORTEST_PASSWORD} characters.")
    if len(password) > LONGEST_PASSWORD:
        raise InputError(f"That password is too long: use at most {LONGEST_PASSWORD} characters.")
    with _hashing:
        return _hasher.hash(_as_bytes(password))


def matches(password: str, password_hash: str | None) -> bool:
    """With no hash it takes just as long, so that the wait does not tell which names exist."""
    with _hashing:
        if password_hash is None:
            _hasher.hash(_as_bytes(password))
            return False
        try:
            return _hasher.verify(password_hash, _as_bytes(password))
        except VerifyMismatchError:
            return False


def _as_bytes(password: str) -> bytes:
    # A terminal and a tablet may spell the same accent differently.
    return unicodedata.normalize("NFC", password).encode(errors="replace")
