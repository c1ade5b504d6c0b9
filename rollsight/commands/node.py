"""`rollsight node`: the service at the machine."""

from pathlib import Path
from typing import Annotated

import typer

from rollsight.signals import stop_on_signals

ConfigOption = Annotated[Path, typer.Option(metavar="FILE", help="Its settings, in TOML.")]
PrintKeyOption = Annotated[
    bool, typer.Option("--print-key", help="Print its public key, making one if it has none, and exit.")
]


def node(config: ConfigOption, print_key: PrintKeyOption = False) -> None:
    """Inspects one line's cloth and sends the results to the hub."""
    stopping = stop_on_signals()
    from node.services import run_node
    from node.settings import NodeSettings
    from protocol.config import load_config

    settings = load_config(config, NodeSettings)
    if print_key:
        print(settings.keys().public)
    else:
        run_node(settings, stopping)
