"""Sets the templates in `typeset/` as PDF/A, with the system's fonts.

A template gets its words as JSON strings, which Typst never reads as markup.
"""

import json
import logging
import threading
import unicodedata
from collections.abc import Mapping
from functools import cache
from importlib.resources import files
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import typst

log = logging.getLogger(__name__)

# A long report takes a core for seconds, and the console must still answer.
_one_at_a_time = threading.Lock()


def typeset(template: str, words: Mapping[str, Any], pictures: Mapping[str, bytes]) -> bytes:
    """A character that no font has is printed as its code, and listed for the template in `unprintable`."""
    folder = files(__package__) / "typeset"
    sources = {
        "main.typ": (folder / template).read_bytes(),
        "common.typ": (folder / "common.typ").read_bytes(),
    }
    unprintable: set[str] = set()
    with _one_at_a_time:
        data = _printable(words, unprintable) | {"unprintable": sorted(unprintable)}
        if unprintable:
            log.warning("No font has %s. Install one, and restart the hub.", " ".join(sorted(unprintable)))
        return _compile({**sources, **pictures, "words.json": json.dumps(data).encode()})


def _printable(value: Any, unprintable: set[str]) -> Any:
    if isinstance(value, Mapping):
        return {key: _printable(each, unprintable) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [_printable(each, unprintable) for each in value]
    if not isinstance(value, str):
        return value
    codes = {ord(each): f"[U+{ord(each):04X}]" for each in set(value) if not _has_glyph(each)}
    unprintable.update(codes.values())
    return value.translate(codes)


@cache
def _has_glyph(character: str) -> bool:
    """Asks Typst itself, which refuses to write PDF/A with a glyph missing."""
    if character.isascii():
        return character.isprintable()
    # A font may have some glyph for a private code, but not the one that was meant.
    if unicodedata.category(character) in ("Cc", "Co", "Cs"):
        return False
    try:
        _compile({"main.typ": f'#"\\u{{{ord(character):x}}}"'.encode()})
    except typst.TypstError:
        return False
    return True


def _compile(sources: Mapping[str, bytes]) -> bytes:
    with TemporaryDirectory() as folder:
        for name, content in sources.items():
            Path(folder, name).write_bytes(content)
        return typst.compile(
            Path(folder, "main.typ"), font_paths=_fonts(), pdf_standards="a-2b", pdf_tags=False
        )


@cache
def _fonts() -> typst.Fonts:
    return typst.Fonts()
