"""Settings files: TOML, checked against a Struct."""

import difflib
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import TypeVar

import msgspec
from msgspec import inspect

from protocol.errors import InputError
from protocol.files import read_text

# What is hard to see in a line that is not TOML. The line is never quoted, since it may hold a password.
_SLIPS = {
    "[\u00a0\u3000\u200b]": "That line has a no-break or invisible space: type it again.",
    "[\u2018\u2019\u201c\u201d\u201e]": 'That line has curly quotes: use straight ones (").',
    r'".*\\': "A backslash needs single quotes around its text, and a path takes / instead.",
    r"=\s*-?\d+,\d": "Write a number with a decimal point and no commas.",
    r"=\s*(True|False|TRUE|FALSE)\b": "Write true and false in lower case.",
    r"=\s*\d*[^\W\d]": "Text needs quotes around it.",
}


class Settings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The base of every table of settings, so that a misspelt one is an error and not a default."""


Config = TypeVar("Config", bound=msgspec.Struct)


def load_config(path: Path, kind: type[Config]) -> Config:
    """Settings of type `Path` are taken from the file's own folder."""

    def beside_the_file(_: type, setting: object) -> Path:
        if not isinstance(setting, str):
            raise TypeError(f"Expected a path in quotes, got {setting!r}")
        # In double quotes, "frames\top" has become a tab by now.
        if re.search(r"[\\\x00-\x1f]", setting):
            raise ValueError("Expected a path with / between its folders, and no backslash")
        return path.absolute().parent / os.path.expanduser(setting)  # noqa: PTH111 (pathlib's raises)

    text = read_text(path)
    try:
        return msgspec.toml.decode(text, type=kind, dec_hook=beside_the_file)
    except msgspec.DecodeError as error:
        cause = str(error).replace("`$.", "`")
        raise InputError(f"{path}: {cause}. {_advice(cause, text, kind)}".strip()) from error


def _advice(cause: str, text: str, kind: type) -> str:
    if place := re.search(r"at line (\d+)", cause):
        line = text.split("\n")[int(place[1]) - 1]
        return next((advice for slip, advice in _SLIPS.items() if re.search(slip, line)), "")
    if wrong := re.search("unknown field `(.*?)`|Invalid (?:enum )?value '(.*?)'", cause):
        typed = wrong[1] or wrong[2] or ""
        known = set(_words(inspect.type_info(kind), values=not wrong[1]))
        if typed in known:
            return "It belongs under another [table]." if wrong[1] else ""
        return "".join(
            f"Did you mean `{near}`?" for near in difflib.get_close_matches(typed.lower(), known, 1)
        )
    return ""


def _words(kind: inspect.Type, *, values: bool) -> Iterator[str]:
    """The names of all settings at any depth, or else the keywords that they take."""
    inner: list[inspect.Type] = []
    match kind:
        case inspect.StructType():
            inner = [field.type for field in kind.fields]
            yield from [str(kind.tag or "")] if values else (field.encode_name for field in kind.fields)
        case inspect.LiteralType() if values:
            yield from map(str, kind.values)
        case inspect.UnionType():
            inner = list(kind.types)
        case inspect.CollectionType():
            inner = [kind.item_type]
        case inspect.Metadata():
            inner = [kind.type]
    for each in inner:
        yield from _words(each, values=values)
