"""`rollsight worker`: stage 2 as a service."""

from rollsight.commands.options import ConfigOption, PrintKeyOption
from rollsight.signals import stop_on_signals


def worker(config: ConfigOption, print_key: PrintKeyOption = False) -> None:
    """Examines the regions that nodes flag.

    Example: rollsight worker --config worker.toml
    """
    stopping = stop_on_signals()
    from node.settings import WorkerSettings
    from node.worker_service import run_worker
    from protocol.config import load_config

    settings = load_config(config, WorkerSettings)
    if print_key:
        print(settings.keys().public)
    else:
        run_worker(settings, stopping, lambda address: print("worker", address, flush=True))
