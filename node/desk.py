"""Takes commands from the hub or a local page, and applies each once, before it expires, or says why not."""

import logging
import time
from collections.abc import Iterable
from queue import Empty, SimpleQueue
from threading import Event, Lock

from node.conductor import Conductor
from node.recipes import Recipes
from node.screening import Setup
from protocol.commands import Command, Receipt
from protocol.errors import InputError
from protocol.limits import LONGEST_TEXT, MOST_RECEIPTS

log = logging.getLogger(__name__)

TRY_EVERY_S = 0.25
OVERTAKEN = "The line had moved on to another roll."


class Desk:
    """A service. A new engine loads here while the old one inspects on, so a change loses no frame."""

    def __init__(self, conductor: Conductor, recipes: Recipes, applied_ids: Iterable[str]) -> None:
        """`applied_ids` are from before a restart."""
        self._conductor = conductor
        self._recipes = recipes
        self._lock = Lock()
        self._receipts = {command_id: Receipt(command_id) for command_id in applied_ids}
        self._waiting: SimpleQueue[Command] = SimpleQueue()
        self._stopping = Event()

    def take(self, command: Command) -> None:
        """Any thread may call it, as often as it likes with one command."""
        with self._lock:
            if command.id in self._receipts:
                return
            self._receipts = dict(list(self._receipts.items())[1 - MOST_RECEIPTS :])
            self._receipts[command.id] = Receipt(command.id)
        self._waiting.put(command)

    @property
    def receipts(self) -> tuple[Receipt, ...]:
        with self._lock:
            return tuple(self._receipts.values())

    def run(self) -> None:
        while not self._stopping.is_set():
            try:
                command = self._waiting.get(timeout=TRY_EVERY_S)
            except Empty:
                self._follow_the_wanted_recipe()
                continue
            if refusal := self._apply(command):
                log.warning("Refused a command: %s", refusal)
                with self._lock:
                    self._receipts[command.id] = Receipt(command.id, refusal[:LONGEST_TEXT])

    def stop(self) -> None:
        self._stopping.set()

    def _apply(self, command: Command) -> str | None:
        """Gives any refusal. An engine may be on its way, so it is tried until the command expires."""
        refusal = "It reached the line too late."
        while time.monotonic() < command.expires_at_s:
            try:
                setup = self._setup_for(command)
            except InputError as error:
                refusal = str(error)
                if self._stopping.wait(TRY_EVERY_S):
                    break
                continue
            if time.monotonic() >= command.expires_at_s:
                return "The engine took too long to load. It is ready now, so try again."
            return None if self._conductor.obey(command, setup) else OVERTAKEN
        return refusal

    def _setup_for(self, command: Command) -> Setup:
        present, starts = self._conductor.running.setup, command.starts
        if present is None:
            raise InputError("The camera is not running yet.")
        if starts is None:
            return present
        is_dyed = bool(starts.ticket.colourway)
        if starts.recipe is not None:
            return self._recipes.set_up(
                starts.recipe, starts.dye, starts.engine_signature, any_colour=is_dyed
            )
        if not present.can_inspect:
            raise InputError("The line has no recipe.")
        if starts.ticket.colourway == self._conductor.ticket.colourway:
            return present
        return self._recipes.set_up(present.recipe, starts.dye, any_colour=is_dyed)

    def _follow_the_wanted_recipe(self) -> None:
        """For cloth that is running with no engine at all."""
        running = self._conductor.running
        if running.setup and not running.setup.can_inspect and (setup := self._recipes.for_next_roll()):
            self._conductor.retune(running, setup)
