"""`rollsight grafana`: sets up the mill's Grafana."""

from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer

from protocol.errors import InputError

app = typer.Typer(rich_markup_mode=None, help="Sets up dashboards and alerts in Grafana.")


@app.command()
def sync(config: Annotated[Path, typer.Option(metavar="FILE", help="The hub's settings, in TOML.")]) -> None:
    """Creates or updates the folder, the data source, the dashboards and the alert rules.

    Example: rollsight grafana sync --config hub.toml
    """
    from hub.grafana.client import Grafana
    from hub.grafana.sync import sync
    from hub.settings import HubSettings
    from protocol.config import load_config

    if (settings := load_config(config, HubSettings).grafana) is None:
        raise InputError(f"{config} has no [grafana] table. Add one, with `url` and `token`.")
    with closing(Grafana(settings)) as grafana:
        for outcome, what in sync(grafana, settings.prometheus_url):
            print(outcome, what, flush=True)
