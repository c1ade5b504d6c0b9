"""What an operator asks of a line's node: to start a roll, to end one, or both at one mark."""

from typing import Annotated

from msgspec import Meta, Struct

from protocol.limits import LONGEST_TEXT
from protocol.recipe import Dye, Recipe
from protocol.records import Ticket

# Long enough to fetch and load an engine, and short enough that the operator is still standing there.
COMMAND_LASTS_S = 30.0


class NextRoll(Struct, frozen=True):
    number: str
    ticket: Ticket = Ticket()
    # Without one, the node goes on with the recipe that it has.
    recipe: Recipe | None = None
    engine_signature: str = ""
    # Without one, a roll that names a colourway calibrates on its first metres.
    dye: Dye | None = None


class Command(Struct, frozen=True):
    # Random. A roll that it starts gets this as its id, so its start mark proves that it was applied.
    id: str
    # On the node's monotonic clock, since its calendar may be anywhere.
    expires_at_s: float
    # The roll that its sender saw running, or None between rolls. It is refused if that is no longer so.
    ends: str | None = None
    starts: NextRoll | None = None


class Receipt(Struct, frozen=True):
    """The node has this command in hand, or has applied it, unless it gives a refusal."""

    command_id: str
    refusal: str | None = None


class Stop(Struct, frozen=True):
    """A stop that is latched. Whoever clears it names it by its id."""

    id: Annotated[str, Meta(max_length=64)]
    reason: Annotated[str, Meta(max_length=LONGEST_TEXT)]
    # False in a dry run, and where no stop signal is wired.
    is_real: bool

    @property
    def alarm(self) -> str:
        return f"{'stopped' if self.is_real else 'would have stopped'} the line for {self.reason}"
