"""Many articles at once, from a spreadsheet or the API. All of them are taken, or none."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import get_args

from msgspec.structs import replace
from sqlalchemy import insert, select
from sqlalchemy.orm import Session

from hub.articles.catalogue import add_article, describe
from hub.changes import Who, record_change
from hub.names import checked_name, key_of, tidied
from hub.recipes import change_recipe
from hub.reports.numbers import decimal_mark_of, parse_number
from hub.reports.sheet import read_sheet, says_total
from hub.review.profiles import all_profiles
from hub.store.tables.articles import ArticleRow, ColourwayRow
from protocol.errors import InputError
from protocol.recipe import Material
from protocol.roll.profile import Profile

# These bound how long an import keeps other writers waiting.
MOST_ARTICLES = 2_000
MOST_COLOURWAYS = 50_000

_NUMBERS = ("false_alarms_per_100_m2", "smallest_flaw_mm")
_SPELLINGS = {
    "article": ("article", "article_no", "article_number", "article_name", "article_code"),
    "colourway": ("colourway", "colorway", "colour_way", "color_way", "colour", "color"),
    "description": ("description",),
    # Not "material", under which mills list fibres.
    "material": ("inspected_as",),
    "profile": ("profile", "buyer_profile"),
    "false_alarms_per_100_m2": ("false_alarms_per_100_m2", "false_alarms_per_100_m²", "false_alarms"),
    "smallest_flaw_mm": ("smallest_flaw_mm",),
}
_COLUMNS = {spelling: column for column, spellings in _SPELLINGS.items() for spelling in spellings}


@dataclass
class Listed:
    """One article. What is left out stays as it is."""

    name: str
    # Starts an error about it.
    place: str
    colourways: list[str] = field(default_factory=list)
    description: str | None = None
    material: str | None = None
    profile: str | None = None
    false_alarms_per_100_m2: float | None = None
    smallest_flaw_mm: float | None = None


@dataclass(frozen=True)
class Imported:
    articles: int
    new_articles: int
    new_colourways: int


def parse_articles(content: bytes, name: str) -> list[Listed]:
    """A row for each colourway. An article's other cells may be on any of its rows, but must agree."""
    sheet = read_sheet(content, name, _COLUMNS.__contains__)
    columns = [_COLUMNS.get(heading) for heading in sheet.headings]
    if "article" not in columns:
        raise InputError(f"{name} has no column headed `article`.")
    if twice := next((each for each in columns if each and columns.count(each) > 1), None):
        raise InputError(f"{name} has two columns for `{twice}`. Keep one.")
    rows = {
        number: {column: cell for column, cell in zip(columns, cells, strict=True) if column and cell}
        for number, cells in sheet.rows.items()
    }
    numbers = [row[column] for row in rows.values() for column in _NUMBERS if column in row]
    mark = decimal_mark_of(numbers, sheet.delimiter)
    listed: dict[str, Listed] = {}
    for number, row in rows.items():
        try:
            if row:
                _add_row(listed, row, f"{name}, row {number}", mark)
        except InputError as error:
            raise InputError(f"{name}, row {number}: {error}") from error
    if not listed:
        raise InputError(f"{name} lists no articles.")
    return list(listed.values())


def _add_row(listed: dict[str, Listed], row: dict[str, str], place: str, decimal_mark: str | None) -> None:
    if "article" not in row:
        raise InputError("it names no article. Fill the article in on each of its rows.")
    name = checked_name(row.pop("article"), "an article")
    if says_total(name) or not any(map(str.isalnum, name)):
        raise InputError(f"{name!r} does not look like an article. Remove the row, or add it in the console.")
    article = listed.setdefault(key_of(name), Listed(name, place))
    if colourway := row.pop("colourway", None):
        article.colourways.append(checked_name(colourway, "a colourway"))
    for column, cell in row.items():
        try:
            value = float(parse_number(cell, decimal_mark)) if column in _NUMBERS else tidied(cell)
        except ValueError as error:
            raise InputError(f"{column} {cell[:40]!r} {error}.") from error
        if getattr(article, column) not in (None, value):
            raise InputError(f"{name} has another {column} on an earlier row. An article has only one.")
        setattr(article, column, value)


def import_articles(session: Session, who: Who, listed: Sequence[Listed]) -> Imported:
    """Adds what is new and changes what is given. It removes nothing."""
    if len(listed) > MOST_ARTICLES or sum(len(each.colourways) for each in listed) > MOST_COLOURWAYS:
        raise InputError(
            f"Import at most {MOST_ARTICLES:,} articles and {MOST_COLOURWAYS:,} colourways at a time."
        )
    known = {row.key: row for row in session.scalars(select(ArticleRow))}
    profiles = {key_of(row.name): row.rules for row in all_profiles(session)}
    count_before = len(known)
    for each in listed:
        try:
            key = key_of(each.name)
            article = known[key] = known.get(key) or add_article(session, each.name, None, _material(each))
            _update(session, who, article, each, profiles)
        except InputError as error:
            raise InputError(f"{each.place}: {error}") from error
    named = ((known[key_of(each.name)].id, colourway) for each in listed for colourway in each.colourways)
    done = Imported(len(listed), len(known) - count_before, _add_colourways(session, named))
    subject = f"article {listed[0].name}" if len(listed) == 1 else f"{len(listed)} articles"
    record_change(
        session, who, "saved", subject, f"{done.new_articles} new, {done.new_colourways} new colourways"
    )
    return done


def _update(
    session: Session, who: Who, article: ArticleRow, listed: Listed, profiles: dict[str, Profile]
) -> None:
    if listed.description is not None:
        describe(article, listed.description)
    recipe = article.current.recipe
    profile = profiles.get(key_of(listed.profile)) if listed.profile else recipe.profile
    if profile is None:
        raise InputError(
            f"There is no buyer profile {(listed.profile or '')[:100]!r}. Add it under Settings."
        )
    given = {name: value for name in _NUMBERS if (value := getattr(listed, name)) is not None}
    sensitivity, material = replace(recipe.sensitivity, **given), _material(listed, recipe.material)
    change_recipe(session, who, article, sensitivity=sensitivity, profile=profile, material=material)


def _material(listed: Listed, otherwise: Material = "cloth") -> Material:
    materials: dict[str, Material] = {each: each for each in get_args(Material)}
    if material := materials.get(key_of(listed.material or otherwise)):
        return material
    raise InputError(f"An article is inspected as cloth, leather or zipper, not as {listed.material!r:.60}.")


def _add_colourways(session: Session, named: Iterable[tuple[int, str]]) -> int:
    held = {
        (row.article_id, row.key)
        for row in session.execute(select(ColourwayRow.article_id, ColourwayRow.key))
    }
    new = []
    for article_id, name in named:
        if (article_id, key := key_of(name)) not in held:
            held.add((article_id, key))
            new.append({"article_id": article_id, "name": checked_name(name, "a colourway"), "key": key})
    if new:
        session.execute(insert(ColourwayRow), new)
    return len(new)
