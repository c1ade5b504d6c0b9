"""The list of articles. Names are matched whatever their letter case, as people type and scan them."""

import difflib
import time
from typing import Any

from sqlalchemy import Select, select
from sqlalchemy.orm import Session

from hub.names import checked_name, key_of, tidied
from hub.store.tables.articles import ArticleRow
from hub.store.tables.lines import RecipeRow
from protocol.errors import InputError
from protocol.recipe import Material, Recipe

LONGEST_DESCRIPTION = 500


def find_article(session: Session, name: str) -> ArticleRow | None:
    return session.scalar(select(ArticleRow).filter_by(key=key_of(name)))


def article_named(session: Session, name: str) -> ArticleRow:
    name = checked_name(name, "an article")
    if article := find_article(session, name):
        return article
    names = {row.key: row.name for row in session.execute(select(ArticleRow.key, ArticleRow.name))}
    like = [repr(names[key]) for key in difflib.get_close_matches(key_of(name), names)]
    hint = f"Did you mean {' or '.join(like)}?" if like else "Add it under Articles first."
    raise InputError(f"There is no article {name!r}. {hint}")


def add_article(
    session: Session, name: str, first: RecipeRow | None = None, material: Material = "cloth"
) -> ArticleRow:
    """Without a first recipe, it gets a version 0 that has no engine."""
    name = checked_name(name, "an article")
    if first is None:
        blank = Recipe(name, 0, "", material=material)
        first = RecipeRow(article=name, version=0, recipe=blank, created_at=time.time())
    article = ArticleRow(name=name, key=key_of(name), description="", search_text=key_of(name), current=first)
    session.add(article)
    session.flush()
    return article


def describe(article: ArticleRow, description: str) -> None:
    description = tidied(description)
    if len(description) > LONGEST_DESCRIPTION:
        raise InputError(f"A description may have at most {LONGEST_DESCRIPTION} characters.")
    article.description, article.search_text = description, f"{article.key}\n{description.casefold()}"


def articles_like(text: str) -> Select[Any]:
    words = key_of(text).split()[:10]
    return select(ArticleRow).where(
        *(ArticleRow.search_text.contains(word, autoescape=True) for word in words)
    )
