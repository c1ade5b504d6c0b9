"""`rollsight calibrate`: aiming a camera, and measuring its scale, lens, place, light and colours."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from protocol.errors import InputError
from rollsight.commands.options import MM_PER_PX, a_number

app = typer.Typer(
    help="Aims and measures a camera. Start with `target` and `look`.",
    no_args_is_help=True,
    rich_markup_mode=None,
)

Sources = Annotated[
    list[str] | None,
    typer.Argument(
        metavar="[SOURCE]...", help="Image files, or a camera's address. By default, the node's camera."
    ),
]
Config = Annotated[
    Path | None, typer.Option(metavar="FILE", help="The settings of the node that keeps the result.")
]
CameraName = Annotated[str | None, typer.Option(metavar="NAME", help="Which of the node's cameras.")]
SquareMm = Annotated[
    float, typer.Option(min=1, max=200, callback=a_number, help="The side of a printed square.")
]


def _offset(words: str) -> object:
    return typer.Option(
        min=-100_000, max=100_000, callback=a_number, help=f"The mark in the first view, {words}."
    )


@app.command()
def target(
    out: Annotated[Path, typer.Option(metavar="FILE")] = Path("target.pdf"),
    width_mm: Annotated[
        float, typer.Option(min=50, max=5_000, callback=a_number, help="Of the paper.")
    ] = 297,
    square_mm: SquareMm = 15,
) -> None:
    """Writes the target to print, for A4 by default.

    Example: rollsight calibrate target --width-mm 1000 --out strip.pdf
    """
    from engines.optics.target import target_pdf

    try:
        out.write_bytes(target_pdf(width_mm, square_mm))
    except OSError as error:
        raise InputError(f"Cannot write {out}: {error.strerror}.") from error
    print(f"Wrote {out}. Print it at actual size, and glue it to something flat.")


@app.command()
def look(
    sources: Sources = None,
    config: Config = None,
    camera: CameraName = None,
    speed_m_per_min: Annotated[
        float,
        typer.Option(min=0, max=10_000, callback=a_number, help="The line's, for advice on motion blur."),
    ] = 0,
    mm_per_px: Annotated[float | None, MM_PER_PX] = None,
    frames: Annotated[int | None, typer.Option(min=1, help="Stop after so many, not at Ctrl-C.")] = None,
    save: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Keep the latest picture here, as PNG.")
    ] = None,
) -> None:
    """Gives live figures and advice on focus, exposure and motion blur.

    Example: rollsight calibrate look /dev/video0 --speed-m-per-min 30
    """
    from rollsight.calibrating import Sitting, help_to_aim

    help_to_aim(Sitting(sources, config, camera), speed_m_per_min, mm_per_px, frames, save)


@app.command()
def lens(
    sources: Sources = None,
    config: Config = None,
    camera: CameraName = None,
    square_mm: SquareMm = 15,
    views: Annotated[int, typer.Option(min=1, max=12, help="How many to take from a camera.")] = 1,
    mark_across_mm: Annotated[float | None, _offset("across from the machine's datum")] = None,
    mark_along_mm: Annotated[float | None, _offset("upstream of the datum")] = None,
    line_scan: Annotated[
        bool, typer.Option("--line-scan", help="Where the settings do not show it.")
    ] = False,
) -> None:
    """Measures mm per pixel, the lens and the camera's place, from the printed target.

    Example: rollsight calibrate lens --config node.toml --views 3
    """
    from engines.optics.geometry import mark_at, with_geometry
    from rollsight.calibrating import Sitting, views_of_the_target

    sitting = Sitting(sources, config, camera)
    mark = mark_at(mark_across_mm, mark_along_mm, sitting.rows_reversed)
    shape, found = views_of_the_target(sitting, views)
    sitting.keep(
        *with_geometry(sitting.calibration_for(shape), found, square_mm, mark, line_scan or sitting.line_scan)
    )


@app.command()
def flat(sources: Sources = None, config: Config = None, camera: CameraName = None) -> None:
    """Measures the light, from a plain white card that fills the picture.

    Example: rollsight calibrate flat --config node.toml
    """
    from engines.optics.flat import with_flat
    from rollsight.calibrating import Sitting

    sitting = Sitting(sources, config, camera)
    image = sitting.one_picture()
    sitting.keep(*with_flat(sitting.calibration_for(image.shape), image))


@app.command()
def colour(
    values: Annotated[
        Path, typer.Option(metavar="FILE", help="The patches' L, a and b, row by row: CSV or XLSX.")
    ],
    illuminant: Annotated[Literal["D65", "D50"], typer.Option(help="What those values are for.")],
    corners: Annotated[
        str,
        typer.Option(
            metavar="'X,Y X,Y X,Y X,Y'", help="The corner patches' middles, clockwise from the first."
        ),
    ],
    sources: Sources = None,
    config: Config = None,
    camera: CameraName = None,
    columns: Annotated[int, typer.Option(min=2, max=100, help="Patches in a row.")] = 6,
) -> None:
    """Measures the camera's colours from a chart, for shade. The flat field comes first.

    Example: rollsight calibrate colour --config node.toml --values chart.csv --illuminant D50
    --corners "210,90 980,90 980,550 210,550"
    """
    from engines.optics.chart import corners_from, with_colour
    from hub.calibration.chart_values import parse_chart_values
    from hub.reports.sheet import MOST_BYTES
    from protocol.files import read_bytes
    from rollsight.calibrating import Sitting

    labs = parse_chart_values(read_bytes(values, MOST_BYTES), str(values))
    sitting, corners_px = Sitting(sources, config, camera), corners_from(corners)
    image = sitting.one_picture()
    sitting.keep(
        *with_colour(sitting.calibration_for(image.shape), image, corners_px, columns, labs, illuminant)
    )


@app.command()
def show(config: Annotated[Path, typer.Option(metavar="FILE")], camera: CameraName = None) -> None:
    """Prints a camera's calibration.

    Example: rollsight calibrate show --config node.toml
    """
    from hub.calibration.facts import facts_of
    from rollsight.calibrating import Sitting

    for part, words in facts_of(Sitting(None, config, camera).stored).items():
        print(f"{part}: {words}")
