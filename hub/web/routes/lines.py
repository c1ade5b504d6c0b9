"""Lines in the REST API: their state, commands, alarms and live picture."""

from datetime import datetime
from typing import Annotated, Literal
from uuid import UUID, uuid4

from fastapi import APIRouter, HTTPException, Query, Response
from pydantic import BaseModel, Field
from sqlalchemy import select
from sqlalchemy.orm import Session

from hub.floor import alarms, commands, stops
from hub.floor.glance import Glance, glances_at
from hub.floor.pictures import Pictures
from hub.lines import Condition, LineState, line_states
from hub.lots.as_json import LotJson
from hub.lots.lot import Lot
from hub.roles import Role
from hub.store.paging import page_of, page_of_list
from hub.store.tables.lines import AlarmRow, CommandRow, LineRow
from hub.web.access import Operator, needs
from hub.web.pages import Paged, Paging, Reading, RowId, TheOffice, found
from hub.web.shapes import Body, Id, moment
from protocol.errors import InputError
from protocol.geometry import UM_PER_M
from protocol.records import Ticket
from protocol.roll.units import METRIC

router = APIRouter(tags=["Lines"], dependencies=[needs(Role.VIEWER)])


class RunningRoll(BaseModel):
    id: int
    number: str
    length_m: float
    uninspected_m: float
    defects: int
    points: int
    per_100_m2: float | None


class Stop(BaseModel):
    id: str
    reason: str
    is_real: bool = Field(description="False in a dry run, and where no stop signal is wired.")


class Line(BaseModel):
    id: int
    name: str
    condition: Condition
    simulated: bool
    speed_m_per_min: float | None = Field(description="Null while it is silent.")
    pieces_per_min: float | None = Field(description="Null at a cloth line too.")
    problems: list[str]
    next_article: str | None = Field(description="That of the recipe which is ready for its next roll.")
    roll: RunningRoll | None = Field(description="Null between rolls.")
    lot: LotJson | None = Field(description="In its place, at a line for pieces.")
    stop: Stop | None = Field(description="The stop that it holds, if it is heard from.")

    @classmethod
    def of(cls, glance: Glance) -> "Line":
        state, roll, running = glance.state, glance.roll, None
        if roll and not roll.is_lot:
            running = RunningRoll(
                id=roll.id,
                number=roll.number or "",
                length_m=roll.length_um / UM_PER_M,
                uninspected_m=roll.uninspected_um / UM_PER_M,
                defects=roll.defect_count,
                points=roll.points,
                per_100_m2=roll.per_100(METRIC),
            )
        return cls(
            id=state.line.id,
            name=state.line.name,
            condition=state.condition,
            simulated=state.simulated,
            speed_m_per_min=None if state.condition == "silent" else state.speed_m_per_min,
            pieces_per_min=None if state.condition == "silent" else state.pieces_per_min,
            problems=list(state.problems),
            next_article=state.line.wanted.article if state.line.wanted else None,
            roll=running,
            lot=LotJson.of(Lot(roll)) if roll and roll.is_lot else None,
            stop=Stop.model_validate(state.stop, from_attributes=True) if state.stop else None,
        )


class NewCommand(Body):
    action: Literal["start", "end", "split"]
    id: UUID = Field(default_factory=uuid4, description="Choose one, and sending it again is safe.")
    running: Id | None = Field(None, description="The id of the roll or lot that this ends, if any.")
    number: str = Field("", description="Of the roll that `start` or `split` begins.")
    article: str = Field("", description="This and the rest are for `start`. A split keeps the roll's own.")
    colourway: str = ""
    order: str = ""
    lot: str = ""
    loom: str = ""


class Command(BaseModel):
    id: UUID
    who: str
    at: datetime
    state: commands.State = Field(description="`unknown`: the line fell silent, and may have applied it.")
    refusal: str | None
    roll_id: int | None = Field(description="The roll or lot that it started or else ended, once applied.")

    @classmethod
    def of(cls, session: Session, row: CommandRow) -> "Command":
        roll = commands.roll_marked_by(session, row) if row.outcome == "applied" else None
        return cls(
            id=UUID(row.uuid),
            who=row.who,
            at=moment(row.at),
            state=commands.state_of(row),
            refusal=row.refusal,
            roll_id=roll.id if roll else None,
        )


class Alarm(BaseModel):
    id: int
    line_id: int
    text: str
    raised_at: datetime
    cleared_at: datetime | None
    acknowledged_at: datetime | None
    acknowledged_by: str | None


def state_or_404(session: Session, line_id: int) -> LineState:
    for state in line_states(session, line_id):
        return state
    raise HTTPException(404, "There is no such line.")


@router.get("/api/lines")
def list_lines(session: Reading, paging: Paging) -> Paged[Line]:
    """Each line's state, by name."""
    states = page_of_list(line_states(session), lambda state: (state.line.name,), paging.after, paging.limit)
    return Paged(items=[Line.of(glance) for glance in glances_at(session, states.items)], next=states.next)


@router.get("/api/lines/{line_id}")
def get_line(session: Reading, line_id: RowId) -> Line:
    """One line's state."""
    return Line.of(glances_at(session, [state_or_404(session, line_id)])[0])


@router.get("/api/lines/{line_id}/picture", response_class=Response)
def get_live_picture(office: TheOffice, session: Reading, line_id: RowId) -> Response:
    """The latest frame as a JPEG, with its seconds in `Age`, or 204. Pictures come only while you ask."""
    if latest := Pictures(office.settings).watch(found(session, LineRow, line_id, "line").id):
        jpeg, age_s = latest
        return Response(jpeg, media_type="image/jpeg", headers={"Age": str(int(age_s))})
    return Response(status_code=204)


@router.post("/api/lines/{line_id}/commands", status_code=202)
def give_command(user: Operator, office: TheOffice, line_id: RowId, command: NewCommand) -> Command:
    """Starts, ends or splits a roll or lot. The line has 30 seconds to apply it: ask again for its state."""
    with office.database.writing() as session:
        line = found(session, LineRow, line_id, "line")
        if known := session.scalar(select(CommandRow).filter_by(uuid=str(command.id))):
            if known.line_id != line.id:
                raise InputError("That id belongs to a command for another line.")
            return Command.of(session, known)
        running, starts = commands.running_roll(session, line), None
        if command.running != (running.id if running else None):
            now = f"{running.number} (id {running.id}) is" if running else "Nothing is"
            raise InputError(f"The line has moved on. {now} running now.")
        if command.action == "start":
            ticket = Ticket(command.colourway, command.order, command.lot, command.loom)
            starts = commands.next_roll(session, line, command.number, command.article, ticket)
        elif command.action == "split" and running:
            starts = commands.rest_of(session, running, command.number)
        return Command.of(session, commands.give(session, user, line, str(command.id), running, starts))


@router.post("/api/lines/{line_id}/stops/{stop_id}/clear", status_code=202)
def clear_stop(user: Operator, office: TheOffice, line_id: RowId, stop_id: str) -> None:
    """The line has 30 seconds to hear of it. It is done once the line's `stop` is null."""
    with office.database.writing() as session:
        stops.clear_stop(session, user, found(session, LineRow, line_id, "line"), stop_id)


@router.get("/api/lines/{line_id}/commands")
def list_commands(session: Reading, line_id: RowId, paging: Paging) -> Paged[Command]:
    """A line's commands, newest first."""
    own = select(CommandRow).filter_by(line_id=found(session, LineRow, line_id, "line").id)
    rows = page_of(session, own, [CommandRow.id], paging.after, paging.limit, descending=True)
    return Paged(items=[Command.of(session, row) for row in rows.items], next=rows.next)


@router.get("/api/commands/{command_id}")
def get_command(session: Reading, command_id: UUID) -> Command:
    """What became of a command."""
    if row := session.scalar(select(CommandRow).filter_by(uuid=str(command_id))):
        return Command.of(session, row)
    raise HTTPException(404, "There is no such command.")


@router.get("/api/alarms")
def list_alarms(
    session: Reading, paging: Paging, line_id: Annotated[Id | None, Query()] = None
) -> Paged[Alarm]:
    """Alarms, newest first, with who acknowledged each."""
    chosen = select(AlarmRow) if line_id is None else select(AlarmRow).filter_by(line_id=line_id)
    rows = page_of(session, chosen, [AlarmRow.id], paging.after, paging.limit, descending=True)
    return Paged(
        items=[Alarm.model_validate(row, from_attributes=True) for row in rows.items], next=rows.next
    )


@router.post("/api/alarms/{alarm_id}/acknowledge")
def acknowledge_alarm(user: Operator, office: TheOffice, alarm_id: RowId) -> Alarm:
    """Records that you have seen it. It is shown for as long as its cause lasts."""
    with office.database.writing() as session:
        alarms.acknowledge(session, user, alarm := found(session, AlarmRow, alarm_id, "alarm"))
        return Alarm.model_validate(alarm, from_attributes=True)
