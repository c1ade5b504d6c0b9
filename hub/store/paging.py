"""Paging by the last row shown, not by a count: a deep page costs no more than the first, and new rows
do not shift the pages."""

import math
from base64 import urlsafe_b64decode, urlsafe_b64encode
from bisect import bisect_right
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import msgspec
from sqlalchemy import Select, tuple_
from sqlalchemy.orm import QueryableAttribute, Session

from protocol.errors import InputError

Item = TypeVar("Item")

PAGE_ROWS = 50
MOST_PAGE_ROWS = 500


@dataclass(frozen=True)
class Page(Generic[Item]):
    items: Sequence[Item]
    # Give it as `after` to get the next page. None on the last.
    next: str | None


def page_of(
    session: Session,
    query: Select[Any],
    order: Sequence[QueryableAttribute[Any]],
    after: str | None = None,
    limit: int = PAGE_ROWS,
    *,
    descending: bool = False,
) -> Page[Any]:
    """A page of the first thing that `query` selects. `order` must be unique and never null, and indexed."""
    query = query.add_columns(*order).order_by(*(column.desc() if descending else column for column in order))
    if after:
        last = _key_in(after, [_kind_of(column) for column in order])
        query = query.where(tuple_(*order) < last if descending else tuple_(*order) > last)
    rows = session.execute(query.limit(limit + 1)).all()
    following = _cursor(rows[limit - 1][-len(order) :]) if len(rows) > limit else None
    return Page([row[0] for row in rows[:limit]], following)


def page_of_list(
    items: Sequence[Item], key: Callable[[Item], tuple[Any, ...]], after: str | None, limit: int = PAGE_ROWS
) -> Page[Item]:
    """The same, for what is already in memory."""
    ordered = sorted(items, key=key)
    start = 0
    if after and ordered:
        start = bisect_right(ordered, _key_in(after, [type(part) for part in key(ordered[0])]), key=key)
    shown = ordered[start : start + limit]
    return Page(shown, _cursor(key(shown[-1])) if start + limit < len(ordered) else None)


def _kind_of(column: QueryableAttribute[Any]) -> type:
    kind: type = column.type.python_type
    return kind


def _cursor(key: Sequence[Any]) -> str:
    return urlsafe_b64encode(msgspec.json.encode(tuple(key))).decode().rstrip("=")


def _key_in(cursor: str, kinds: Sequence[type]) -> tuple[Any, ...]:
    try:
        shape = tuple[tuple(kinds)]  # type: ignore[misc,valid-type]
        key: tuple[Any, ...] = msgspec.json.decode(urlsafe_b64decode(cursor + "=="), type=shape)
        if not all(map(_fits_a_column, key)):
            raise ValueError(cursor)
    except (ValueError, msgspec.DecodeError) as error:
        raise InputError("`after` is not from a page of this list. Start from its first page.") from error
    return key


def _fits_a_column(value: object) -> bool:
    if isinstance(value, int | float):
        return abs(value) < 2**63 and math.isfinite(value)
    return "\0" not in str(value)
