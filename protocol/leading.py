"""What travels between a line's lead node and its other nodes. A follower asks, and the lead answers."""

from typing import Annotated

from msgspec import Meta, Struct

from protocol.limits import LONGEST_TEXT
from protocol.recipe import Dye, Recipe
from protocol.records import Segment


class Handed(Struct, frozen=True):
    # It rises, so one that is sent twice is stored once.
    sequence: int
    # Its epoch is the lead's `run`. One of no length says that the count was lost.
    segment: Segment
    photos: dict[str, bytes]


class Ask(Struct, frozen=True, tag="ask"):
    # Random, for each start of the follower.
    stream: str
    # On the follower's monotonic clock.
    sent_s: float
    # Of the newest reading that it has, on the lead's clock.
    read_at_s: float | None
    handed: tuple[Handed, ...] = ()
    trouble: Annotated[str, Meta(max_length=LONGEST_TEXT)] | None = None


class Orders(Struct, frozen=True):
    """What is running on the line."""

    recipe: Recipe
    engine_signature: str
    dye: Dye | None
    # None between rolls.
    roll_id: str | None
    # Of the latest mark, if there has been one in this run.
    mark_um: int | None
    # Its colourway is still to calibrate.
    any_colour: bool = False


class Answer(Struct, frozen=True, tag="answer"):
    # Random, for each start of the lead. Its odometer starts afresh with it.
    run: int
    asked_s: float
    # On the lead's monotonic clock, as are the readings' times.
    now_s: float
    readings: list[tuple[float, float]]
    # The last sequence number that it has taken.
    taken: int
    orders: Orders | None
