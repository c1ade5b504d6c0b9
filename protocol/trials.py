"""What the hub asks of a machine that is given a new engine, and how it reaches that machine."""

from typing import Annotated

from msgspec import Meta, Struct

from protocol.recipe import Recipe

# These go into Ansible's inventory and ssh's options, so they hold nothing that either would interpret.
Word = Annotated[str, Meta(pattern=r"^[\w/][\w./:@+-]*\Z")]


class Order(Struct, frozen=True):
    """Every machine proves the engine and builds its plans. This says what more a node does."""

    # The article's recipe, with the engine that is to be replaced. The node's camera must suit the new one.
    recipe: Recipe | None = None
    in_shadow: bool = False
    # The article is running there, so there are fresh frames to be had.
    is_live: bool = False


class Ssh(Struct, frozen=True):
    host: Word
    port: int
    user: Word
    host_key: Annotated[str, Meta(pattern=r"^[\w-]+ [\w+/=]+\Z")]


class Access(Struct, frozen=True):
    # None for a service on the hub's own machine, under the hub's own user.
    ssh: Ssh | None
    python: Word
    engines: Word
    # Takes an engine's file, and an `Order` on its input.
    prepare: tuple[str, ...]
