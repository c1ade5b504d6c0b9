"""What the lists of rolls and of lots are both narrowed by."""

from dataclasses import dataclass
from datetime import date, datetime, time
from typing import Annotated, Any

from fastapi import Query
from pydantic import BeforeValidator
from sqlalchemy import Select, or_, select
from sqlalchemy.orm import Session

from hub.store.paging import Page, page_of
from hub.store.tables.lines import LineRow
from hub.store.tables.rolls import RollRow
from hub.web.pages import Paging
from protocol.errors import InputError

# A form sends an empty field for what was left out.
BLANK_IS_NONE = BeforeValidator(lambda typed: None if typed == "" else typed)
Day = Annotated[date | None, BLANK_IS_NONE]


@dataclass(frozen=True)
class Search:
    find: Annotated[
        str, Query(max_length=200, description="Words that are all in its details, in any letter case.")
    ] = ""
    number: Annotated[str, Query(description="Exactly this number, in any article.")] = ""
    line: str = ""
    since: Annotated[Day, Query(description="The first day, in the hub's time zone.")] = None
    until: Annotated[Day, Query(description="The last day.")] = None

    def narrowed(self, query: Select[Any]) -> Select[Any]:
        for word in self.find.split():
            # The number is there from the roll's first moment; the rest once it has been graded.
            in_details = RollRow.search_text.contains(word.casefold(), autoescape=True)
            query = query.where(or_(in_details, RollRow.number == word))
        if self.number:
            query = query.where(RollRow.number == self.number)
        if self.line:
            # Adding 0 keeps to the index on time, which fills a page at once; that on lines needs a sort.
            line_id = select(LineRow.id).filter_by(name=self.line).scalar_subquery()
            query = query.where(RollRow.line_id + 0 == line_id)
        if self.since:
            query = query.where(RollRow.started_at >= _unix_s(self.since, time.min))
        if self.until:
            query = query.where(RollRow.started_at <= _unix_s(self.until, time.max))
        return query


def newest_first(session: Session, query: Select[Any], paging: Paging) -> Page[RollRow]:
    order = [RollRow.started_at, RollRow.id]
    return page_of(session, query, order, paging.after, paging.limit, descending=True)


def line_names(session: Session) -> list[str]:
    return list(session.scalars(select(LineRow.name).order_by(LineRow.name)))


def _unix_s(day: date, moment: time) -> float:
    if not 1970 <= day.year < 3000:
        raise InputError(f"{day} is not a day on which a roll can have started.")
    return datetime.combine(day, moment).timestamp()
