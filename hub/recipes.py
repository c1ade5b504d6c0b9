"""Recipes: immutable, numbered for each article, and assigned to lines."""

import time
from collections.abc import Sequence

import msgspec
from msgspec.structs import replace
from sqlalchemy import select
from sqlalchemy.orm import Session

from hub.articles.catalogue import add_article, find_article
from hub.changes import Who, record_change
from hub.lines import line_named
from hub.names import checked_name
from hub.store.tables.articles import ArticleRow
from hub.store.tables.files import EngineRow
from hub.store.tables.lines import LineRow, RecipeRow
from protocol.errors import InputError
from protocol.recipe import Recipe, Sensitivity, StopRules
from protocol.roll.profile import Profile


def set_recipe(
    session: Session,
    who: Who,
    line_name: str,
    article: str,
    engine_id: str,
    sensitivity: Sensitivity,
    profile: Profile,
    stops: StopRules | None = None,
) -> Recipe:
    """For one line. Other lines keep theirs, and it is the article's once no line runs that otherwise.

    A new article's material is its engine's.
    """
    line = line_named(session, line_name)
    known = find_article(session, name := checked_name(article, "an article"))
    was, engine = known.current.recipe if known else None, find_engine(session, engine_id)
    stops = stops or (was.stops if was else StopRules())
    material = was.material if was else engine.material if engine else "cloth"
    wanted = Recipe(known.name if known else name, 0, engine_id, sensitivity, profile, stops, material)
    row = _version_with(session, wanted)
    if line.wanted is not row:
        line.wanted = row
        record_change(
            session, who, "set the recipe of", f"line {line.name}", f"{row.article}, {_in_brief(row)}"
        )
    if known is None:
        add_article(session, name, row)
    elif all(each.wanted is row for each in lines_running(session, known)):
        known.current = row
    return row.recipe


def change_recipe(session: Session, who: Who, article: ArticleRow, **changes: object) -> Recipe:
    """For the article, and for the next roll of every line that runs it. Give any of a recipe's fields."""
    was = article.current.recipe
    wanted = replace(was, **changes)
    if wanted.material != was.material and was.engine_id:
        raise InputError(f"{article.name} has an engine for {was.material}. Add another article instead.")
    if wanted == was:
        return was
    article.current = row = _version_with(session, wanted)
    for line in lines_running(session, article):
        line.wanted = row
    record_change(session, who, "changed the recipe of", f"article {article.name}", _in_brief(row))
    return row.recipe


def with_engine(session: Session, row: RecipeRow, engine_id: str) -> RecipeRow:
    """The version of its article that differs from it in the engine alone."""
    was = row.recipe
    if was.engine_id == engine_id:
        return row
    return _version_with(session, replace(was, engine_id=engine_id))


def find_engine(session: Session, engine_id: str) -> EngineRow | None:
    return session.scalar(select(EngineRow).filter_by(engine_id=engine_id))


def check_suits(engine: EngineRow, recipe: Recipe) -> None:
    if engine.material != recipe.material:
        raise InputError(
            f"The engine {engine.name} inspects {engine.material}, and {recipe.article} is {recipe.material}."
        )


def lines_running(session: Session, article: ArticleRow) -> Sequence[LineRow]:
    versions = select(RecipeRow.id).filter_by(article=article.name)
    return session.scalars(
        select(LineRow).where(LineRow.recipe_id.in_(versions)).order_by(LineRow.name)
    ).all()


def _version_with(session: Session, wanted: Recipe) -> RecipeRow:
    """Settings that differ from the article's latest become its next version."""
    if engine := find_engine(session, wanted.engine_id):
        check_suits(engine, wanted)
    article = wanted.article
    versions = select(RecipeRow).filter_by(article=article).order_by(RecipeRow.version.desc())
    row = session.scalar(versions.limit(1))
    latest = row.version if row else 0
    if row is None or row.recipe != replace(wanted, version=latest):
        recipe = _as_a_node_reads_it(replace(wanted, version=latest + 1))
        session.add(
            row := RecipeRow(article=article, version=recipe.version, recipe=recipe, created_at=time.time())
        )
    return row


def _in_brief(row: RecipeRow) -> str:
    return f"version {row.version}, engine {row.recipe.engine_id[:12] or 'none'}"


def _as_a_node_reads_it(recipe: Recipe) -> Recipe:
    # A struct's bounds are checked only when it is decoded.
    try:
        return msgspec.convert(msgspec.to_builtins(recipe), Recipe)
    except msgspec.ValidationError as error:
        raise InputError(f"That recipe cannot be used: {str(error).replace('`$.', '`')}.") from error
