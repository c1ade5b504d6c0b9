"""The `rollsight` command. Results go to standard output; progress, logs and errors to standard error."""

import atexit
import gc
import logging
import os
import sys
from io import TextIOWrapper
from typing import NoReturn, cast

import typer

from protocol.errors import InputError
from rollsight.commands import (
    bench,
    calibrate,
    demo,
    deploy,
    doctor,
    evaluate,
    fleet,
    grade,
    grafana,
    hub,
    inspect,
    jobs,
    learn,
    node,
    paper,
    predict,
    train,
    view,
    worker,
)

BAD_INPUT = 2

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
app.command()(demo.demo)
app.command()(learn.learn)
app.command()(inspect.inspect)
app.command()(predict.predict)
app.command()(view.view)
app.add_typer(train.app, name="train")
app.command()(evaluate.evaluate)
app.add_typer(paper.app, name="paper")
app.command()(node.node)
app.command()(worker.worker)
app.command()(jobs.jobs)
app.command()(grade.grade)
app.command()(bench.bench)
app.command()(doctor.doctor)
app.add_typer(calibrate.app, name="calibrate")
app.add_typer(hub.app, name="hub")
app.add_typer(grafana.app, name="grafana")
app.add_typer(deploy.app, name="deploy")
app.add_typer(fleet.app, name="fleet")


@app.callback(invoke_without_command=True)
def rollsight(context: typer.Context) -> None:
    """Inspects cloth, leather and zippers as they pass a camera, maps every flaw and grades the result."""
    if context.invoked_subcommand is None:
        print(context.get_help())
    # We run a thread for each core ourselves, and idle BLAS threads would spin against those. NumPy reads
    # this when first imported, which no command module does before its function runs.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


def main() -> None:
    # Python's last collections would walk all that was imported, for up to 0.4 s, only to free it.
    atexit.register(gc.freeze)
    # A terminal that cannot show "m²" or a file's name must not cost the result.
    cast(TextIOWrapper, sys.stdout).reconfigure(errors="backslashreplace")
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    for package in ("protocol", "engines", "node", "hub", "rollsight"):
        logging.getLogger(package).setLevel(logging.INFO)
    try:
        sys.exit(app(prog_name="rollsight", standalone_mode=False))
    except InputError as error:
        _refuse(str(error))
    except typer.TyperException as error:
        _refuse(error.format_message())
    except typer.Abort:
        _refuse("Cancelled.")


def _refuse(cause: str) -> NoReturn:
    print("rollsight:", " ".join(line.strip() for line in cause.splitlines()), file=sys.stderr)
    sys.exit(BAD_INPUT)
