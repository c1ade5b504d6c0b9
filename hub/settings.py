"""The hub's settings file."""

from pathlib import Path
from typing import Annotated

from msgspec import Meta

from protocol.config import Settings


class HubSettings(Settings, frozen=True):
    # Holds all that the hub keeps.
    folder: Path
    # A port of `*` here, or of 0 below, lets the system pick one.
    nodes_address: str = "tcp://127.0.0.1:5560"
    console_host: str = "127.0.0.1"
    console_port: Annotated[int, Meta(ge=0, le=65_535)] = 8080
