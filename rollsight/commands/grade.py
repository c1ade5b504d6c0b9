"""`rollsight grade`: the four-point grade of any defect list."""

import json
from pathlib import Path
from typing import Annotated

import typer

from protocol.errors import InputError


def grade(
    defect_list: Annotated[
        Path, typer.Argument(metavar="DEFECTS.csv", help="CSV or XLSX, with one defect a row.")
    ],
    length: Annotated[str, typer.Option(help="The roll's length, such as 120yd or 100m.")],
    width: Annotated[str, typer.Option(help="Its width, such as 46in or 1500mm.")],
    profile: Annotated[Path | None, typer.Option(metavar="FILE", help="The buyer's grading rules.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the grade as JSON.")] = False,
) -> None:
    """Grades a list of defects by the four-point system, in the units of --length.

    Its columns are class, along_m or along_yd, and length_mm or length_in; width_* and across_* are optional.

    Example: rollsight grade defects.csv --length 120yd --width 46in
    """
    from msgspec.structs import replace

    from hub.reports.defect_list import read_defect_list
    from hub.reports.text import describe_defects, describe_grade
    from protocol.roll.grading import grade_json, grade_roll
    from protocol.roll.profile import Profile, load_profile

    length_um, unit = _dimension("--length", length)
    width_um, _ = _dimension("--width", width)
    rules = load_profile(profile) if profile else Profile()
    units = rules.units or ("imperial" if unit in ("yd", "in") else "metric")
    rules = replace(rules, units=units, declared_width=width)

    defects, cloth = read_defect_list(defect_list, length_um, width_um)
    graded = grade_roll(defects, cloth, rules)
    if as_json:
        print(json.dumps(grade_json(graded)))
    else:
        print(*describe_defects(defects, graded, rules.scale), *describe_grade(graded, rules.scale), sep="\n")


def _dimension(option: str, text: str) -> tuple[int, str]:
    from protocol.roll.units import parse_length

    try:
        size_um, unit = parse_length(text)
    except InputError as error:
        raise InputError(f"{option}: {error}.") from error
    if size_um == 0:
        raise InputError(f"{option} must be more than zero, not {text}.")
    return size_um, unit
