"""The operator's page in other languages, from gettext files: ours, and any in the hub's own folder."""

import logging
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from string import Template

from babel import Locale, UnknownLocaleError
from babel.messages.pofile import PoFileError, read_po

from hub.settings import HubSettings

log = logging.getLogger(__name__)

SHIPPED = Path(__file__).with_name("languages")


def marked(words: str) -> str:
    """Only for `pybabel extract` to find. They are translated where they are shown."""
    return words


@dataclass(frozen=True)
class Language:
    # As in HTML, such as "pt-BR".
    code: str
    # In itself.
    name: str
    direction: str
    words: Mapping[str, str]

    def say(self, english: str, **values: object) -> str:
        """What is not translated stays English. `$name` stands for a value."""
        return Template(self.words.get(english, english)).safe_substitute(values)


ENGLISH = Language("en", "English", "ltr", {})


def all_languages(settings: HubSettings) -> dict[str, Language]:
    """By code. A mill's file adds a language, or changes some words of one of ours."""
    languages = {ENGLISH.code: ENGLISH}
    for path in (*sorted(SHIPPED.glob("*.po")), *sorted((settings.folder / "languages").glob("*.po"))):
        if read := _read(path, path.stat().st_mtime_ns):
            ours = languages.get(read.code, ENGLISH).words
            languages[read.code] = Language(read.code, read.name, read.direction, {**ours, **read.words})
    return languages


def choose(languages: Mapping[str, Language], preferred: Iterable[str]) -> Language:
    codes = (each for code in preferred for each in (code, code.partition("-")[0]))
    return next((languages[code] for code in codes if code in languages), languages[ENGLISH.code])


@lru_cache(maxsize=256)
def _read(path: Path, modified_ns: int) -> Language | None:
    """The time is part of the cache's key, so that an edit shows with no restart."""
    try:
        locale = Locale.parse(path.stem.replace("-", "_"))
        catalog = read_po(path.read_text(encoding="utf-8-sig").splitlines(), abort_invalid=True)
    except (OSError, ValueError, UnknownLocaleError, PoFileError) as error:
        log.error("Cannot use the translation %s: %s", path, error)
        return None
    words = {str(each.id): str(each.string) for each in catalog if each.id and each.string and not each.fuzzy}
    return Language(
        path.stem.replace("_", "-"), locale.display_name or path.stem, locale.text_direction, words
    )
