"""Turns what is asked at the machine into commands, and remembers how the last one went."""

import logging
import math
import time
import uuid
from dataclasses import dataclass
from threading import Event

from msgspec.structs import replace

from node.conductor import Conductor
from node.desk import Desk
from node.line.seams import next_number
from node.marks import RollOrder
from node.panel.repertoire import Repertoire
from protocol.commands import COMMAND_LASTS_S, Command, NextRoll
from protocol.errors import InputError
from protocol.records import Ticket

log = logging.getLogger(__name__)

LONGEST_FIELD = 100
NEWS_LASTS_S = 60.0
LOOK_EVERY_S = 0.5


@dataclass(frozen=True)
class _Asked:
    at_s: float = -math.inf
    command: Command | None = None
    refusal: str | None = None


class Clerk:
    """A service, which notes each article that runs. Any thread may ask it for a change."""

    def __init__(self, desk: Desk, conductor: Conductor, repertoire: Repertoire, noun: str = "roll") -> None:
        """`noun` is what this line's people call a roll."""
        self.noun = noun
        self._desk = desk
        self._conductor = conductor
        self.repertoire = repertoire
        self._asked = _Asked()
        self._stopping = Event()

    @property
    def roll(self) -> RollOrder | None:
        return self._conductor.running.roll

    @property
    def article(self) -> str:
        setup = self._conductor.running.setup
        return setup.recipe.article if setup else ""

    @property
    def refusal(self) -> str | None:
        asked = self._asked
        if time.monotonic() - asked.at_s > NEWS_LASTS_S:
            return None
        own = (each for each in self._desk.receipts if asked.command and each.command_id == asked.command.id)
        return asked.refusal or next((each.refusal for each in own), None)

    @property
    def is_waiting(self) -> bool:
        command = self._asked.command
        is_under_way = command and command.ends == self.roll_id and time.monotonic() < command.expires_at_s
        return bool(is_under_way) and not self.refusal

    @property
    def roll_id(self) -> str | None:
        return roll.roll_id if (roll := self.roll) else None

    @property
    def alarm(self) -> str | None:
        return (refusal := self.refusal) and f"a change of {self.noun} at the machine was refused: {refusal}"

    def start(self, ends: str | None, number: str, article: str = "", **ticket: str) -> None:
        """`ends` is the roll that was seen running. The same article keeps its colourway, order and lot."""
        try:
            self._send(ends, self._next_roll(_field(number), _field(article), ticket))
        except InputError as error:
            self.refuse(str(error))

    def end(self, ends: str) -> None:
        self._send(ends, None)

    def start_next(self) -> None:
        """For a signal, which brings no number."""
        if roll := self.roll:
            self.start(roll.roll_id, next_number(roll.number))
        else:
            self.start(None, f"signal-{uuid.uuid4().hex[:10]}")

    def refuse(self, why: str) -> None:
        log.warning("Refused a change of roll: %s", why)
        self._asked = _Asked(time.monotonic(), refusal=why)

    def run(self) -> None:
        while not self._stopping.wait(LOOK_EVERY_S):
            self._note_what_runs()

    def stop(self) -> None:
        self._stopping.set()

    def _note_what_runs(self) -> None:
        roll, setup = self._conductor.running
        if setup and setup.can_inspect:
            self.repertoire.note(setup.recipe, roll.ticket.colourway if roll else "", setup.dye)

    def _next_roll(self, number: str, article: str, given: dict[str, str]) -> NextRoll:
        roll = self.roll
        if not number:
            raise InputError(f"Give the {self.noun} a number.")
        if roll and roll.number == number:
            raise InputError(
                f"{self.noun.title()} {number} is already running. The next needs a number of its own."
            )
        if not (article or self.article):
            raise InputError("The line has no recipe.")
        self._note_what_runs()
        known = self.repertoire.named(article or self.article)
        ticket = replace(roll.ticket, loom="") if roll and known.recipe.article == self.article else Ticket()
        ticket = replace(ticket, **{name: _field(text) for name, text in given.items()})
        colourway, dye = known.colourway(ticket.colourway)
        return NextRoll(number, replace(ticket, colourway=colourway), known.recipe, dye=dye)

    def _send(self, ends: str | None, starts: NextRoll | None) -> None:
        command = Command(str(uuid.uuid4()), time.monotonic() + COMMAND_LASTS_S, ends, starts)
        self._desk.take(command)
        self._asked = _Asked(time.monotonic(), command)


def _field(text: str) -> str:
    text = " ".join(text.split())
    if len(text) > LONGEST_FIELD or not text.isprintable():
        raise InputError(
            f"{text[:LONGEST_FIELD]!r} cannot be used: keep to {LONGEST_FIELD} printable characters."
        )
    return text
