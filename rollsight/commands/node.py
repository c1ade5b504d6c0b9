"""`rollsight node`: the service at the machine."""

from rollsight.commands.options import ConfigOption, PrintKeyOption
from rollsight.signals import stop_on_signals


def node(config: ConfigOption, print_key: PrintKeyOption = False) -> None:
    """Inspects one line's cloth and sends the results to the hub.

    Example: rollsight node --config node.toml
    """
    stopping = stop_on_signals()
    from node.services import run_node
    from node.settings import NodeSettings
    from protocol.config import load_config

    settings = load_config(config, NodeSettings)
    if print_key:
        print(settings.keys().public)
    else:
        run_node(settings, stopping)
