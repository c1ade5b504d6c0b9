"""The rule for what users may call a line, a node, an article or an account."""

import unicodedata

from protocol.errors import InputError

LONGEST_NAME = 100


def tidied(name: str) -> str:
    """Names that look the same are the same, however a keyboard spaces them or spells an accent."""
    return unicodedata.normalize("NFC", " ".join(name.split()))


def key_of(name: str) -> str:
    return tidied(name).casefold()


def checked_name(name: str, of_what: str) -> str:
    name = tidied(name)
    if not 0 < len(name) <= LONGEST_NAME or not name.isprintable():
        shown = name[: 2 * LONGEST_NAME]
        raise InputError(f"{shown!r} cannot name {of_what}: use 1 to {LONGEST_NAME} printable characters.")
    return name
