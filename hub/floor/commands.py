"""An operator's commands, from the page to the node, and what became of each.

A command counts as applied only once the mark that it made is in the hub's store.
"""

import time
from collections.abc import Mapping, Sequence
from typing import Literal, cast

from msgspec.structs import replace
from sqlalchemy import select
from sqlalchemy.orm import Session

from hub.articles.catalogue import article_named
from hub.articles.colourways import colourway_named, dye_of
from hub.changes import Who, record_change
from hub.lines import lead_node, open_roll
from hub.names import checked_name, tidied
from hub.review.view import details_of
from hub.store.tables.lines import CommandRow, LineRow
from hub.store.tables.rolls import RollRow
from protocol.commands import COMMAND_LASTS_S, Command, NextRoll
from protocol.errors import InputError
from protocol.limits import LONGEST_TEXT
from protocol.messages import Status
from protocol.records import Ticket
from protocol.signing import Signer

# A status that comes this long after a command's expiry was made after it.
LONGEST_DELAY_S = 5.0
MOST_AT_ONCE = 4
# How long the page goes on saying that a command was applied.
SUCCESS_SHOWN_S = 20.0

State = Literal["waiting", "applied", "refused", "expired", "unknown"]

_UNSETTLED = select(CommandRow).where(CommandRow.outcome.is_(None)).order_by(CommandRow.id)


def next_roll(session: Session, line: LineRow, number: str, article_name: str, ticket: Ticket) -> NextRoll:
    """A colourway that is new is added to its article."""
    number = checked_name(number, "a roll")
    article = article_named(session, article_name)
    # The line may be trying out a version that the article does not have yet.
    row = line.wanted if line.wanted and line.wanted.article == article.name else article.current
    if not row.recipe.engine_id:
        raise InputError(f"{article.name} has not been learned yet. See its page under Articles.")
    typed = {name: tidied(getattr(ticket, name)) for name in ticket.__struct_fields__}
    ticket = Ticket(**{name: text and checked_name(text, f"a roll's {name}") for name, text in typed.items()})
    if not ticket.colourway:
        return NextRoll(number, ticket, row.recipe)
    colourway = colourway_named(session, article, ticket.colourway)
    dye = dye_of(session, colourway, line)
    return NextRoll(number, replace(ticket, colourway=colourway.name), row.recipe, dye=dye)


def rest_of(session: Session, roll: RollRow, number: str) -> NextRoll:
    """What follows a split: the same cloth under another number."""
    was = details_of(roll)
    return next_roll(
        session, roll.line, number, was.article, Ticket(was.colourway, was.order, was.lot, was.loom)
    )


def running_roll(session: Session, line: LineRow) -> RollRow | None:
    """The open roll, unless it is only cloth between rolls."""
    roll = open_roll(session, line)
    return None if roll is None or roll.is_unnumbered else roll


def give(
    session: Session, who: Who, line: LineRow, uuid: str, ends: RollRow | None, starts: NextRoll | None
) -> CommandRow:
    if ends is None and starts is None:
        raise InputError("Nothing is running.")
    if ends and starts and ends.number == starts.number:
        raise InputError(f"{starts.number} is already running. The next needs a number of its own.")
    last = latest_command(session, line)
    if last and last.outcome is None and _left_s(last) > 0:
        raise InputError("The line has not answered the last command yet.")
    command = CommandRow(
        uuid=uuid,
        line_id=line.id,
        node_id=lead_node(session, line).id,
        who=str(who),
        at=time.time(),
        ends=ends and ends.uuid,
        starts=starts,
    )
    session.add(command)
    asked = [f"end {ends.kind} {ends.number}"] if ends else []
    if starts:
        is_lot = starts.recipe is not None and starts.recipe.material != "cloth"
        asked.append(f"start {'lot' if is_lot else 'roll'} {starts.number}")
    record_change(session, who, "told", f"line {line.name}", f"to {' and '.join(asked)}")
    session.flush()
    return command


def latest_command(session: Session, line: LineRow) -> CommandRow | None:
    return session.scalar(
        select(CommandRow).filter_by(line_id=line.id).order_by(CommandRow.id.desc()).limit(1)
    )


def roll_marked_by(session: Session, command: CommandRow) -> RollRow | None:
    """The roll that it started or else ended, once that mark has come."""
    on_line = select(RollRow).filter_by(line_id=command.line_id)
    if command.starts:
        return session.scalar(on_line.filter_by(uuid=command.uuid).where(RollRow.started_at.is_not(None)))
    return session.scalar(on_line.filter_by(uuid=command.ends).where(RollRow.ended.is_not(None)))


def state_of(command: CommandRow) -> State:
    """It is unknown if the node fell silent: it may have applied it, and only its return will tell."""
    if command.outcome:
        return cast(State, command.outcome)
    return "waiting" if _left_s(command) > -2 * LONGEST_DELAY_S else "unknown"


def is_news(command: CommandRow) -> bool:
    """One that failed is shown until the next is given."""
    return command.outcome != "applied" or time.time() - command.at < SUCCESS_SHOWN_S


def unanswered(session: Session) -> Sequence[CommandRow]:
    return [command for command in session.scalars(_UNSETTLED) if _left_s(command) > 0]


def as_sent(
    commands: Sequence[CommandRow], node_id: int, status: Status, signer: Signer
) -> tuple[Command, ...]:
    """The status was made before now, so an expiry that is reckoned from its clock errs on the early side."""
    sent = []
    for command in (each for each in commands if each.node_id == node_id):
        if (starts := command.starts) and starts.recipe:
            starts = replace(starts, engine_signature=signer.sign_engine(starts.recipe.engine_id))
        sent.append(Command(command.uuid, status.clock_s + _left_s(command), command.ends, starts))
    return tuple(sent[:MOST_AT_ONCE])


def settle(session: Session, by_node_id: Mapping[int, Status]) -> None:
    """Call it once the records that came with these statuses are stored."""
    for command in session.scalars(_UNSETTLED).all():
        status = by_node_id.get(command.node_id)
        receipt = (
            next((each for each in status.receipts if each.command_id == command.uuid), None)
            if status
            else None
        )
        if receipt and receipt.refusal:
            command.outcome, command.refusal = "refused", receipt.refusal[:LONGEST_TEXT]
        elif roll_marked_by(session, command):
            command.outcome = "applied"
            _keep_to_its_article(session, command)
        elif status and not receipt and _left_s(command) < -LONGEST_DELAY_S:
            command.outcome = "expired"


def _keep_to_its_article(session: Session, command: CommandRow) -> None:
    line = session.get_one(LineRow, command.line_id)
    recipe = command.starts and command.starts.recipe
    if recipe and (line.wanted is None or line.wanted.article != recipe.article):
        line.wanted = article_named(session, recipe.article).current


def _left_s(command: CommandRow) -> float:
    # Either way, so that setting the clock back cannot bring a command to life again for long.
    return COMMAND_LASTS_S - abs(time.time() - command.at)
