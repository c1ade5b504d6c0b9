"""The rule for what users may call a line, a node, an article or an account."""

from protocol.errors import InputError

LONGEST_NAME = 100


def checked_name(name: str, of_what: str) -> str:
    name = " ".join(name.split())
    if not 0 < len(name) <= LONGEST_NAME or not name.isprintable():
        raise InputError(f"{name!r} cannot name {of_what}: use 1 to {LONGEST_NAME} printable characters.")
    return name
