"""Recipes: immutable, numbered for each article, and assigned to lines."""

import time

import msgspec
from sqlalchemy import select
from sqlalchemy.orm import Session

from hub.changes import Who, record_change
from hub.lines import line_named
from hub.names import checked_name
from hub.store.tables.lines import RecipeRow
from protocol.errors import InputError
from protocol.recipe import Recipe, Sensitivity
from protocol.roll.profile import Profile


def set_recipe(
    session: Session,
    who: Who,
    line_name: str,
    article: str,
    engine_id: str,
    sensitivity: Sensitivity,
    profile: Profile,
) -> Recipe:
    """Settings that differ from the article's latest become its next version. Other lines keep theirs."""
    line = line_named(session, line_name)
    article = checked_name(article, "an article")
    versions = select(RecipeRow).filter_by(article=article).order_by(RecipeRow.version.desc())
    row = session.scalar(versions.limit(1))
    latest = row.version if row else 0
    if row is None or row.recipe != Recipe(article, latest, engine_id, sensitivity, profile):
        recipe = _as_a_node_reads_it(Recipe(article, latest + 1, engine_id, sensitivity, profile))
        row = RecipeRow(article=article, version=recipe.version, recipe=recipe, created_at=time.time())
    if line.wanted is not row:
        line.wanted = row
        detail = f"{article}, version {row.version}, engine {engine_id[:12]}"
        record_change(session, who, "set the recipe of", line.name, detail)
    return row.recipe


def _as_a_node_reads_it(recipe: Recipe) -> Recipe:
    # A struct's bounds are checked only when it is decoded.
    try:
        return msgspec.convert(msgspec.to_builtins(recipe), Recipe)
    except msgspec.ValidationError as error:
        raise InputError(f"That recipe cannot be used: {str(error).replace('`$.', '`')}.") from error
