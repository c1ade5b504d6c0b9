"""`rollsight paper`: a paper's own protocol, on the user's copy of its data set."""

from typing import Annotated

import typer

app = typer.Typer(
    help="Repeats a paper's experiment on its data set, and prints the figures beside the paper's.",
    rich_markup_mode=None,
)

AsJson = Annotated[bool, typer.Option("--json", help="Print the figures as JSON.")]
