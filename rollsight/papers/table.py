"""The figures measured here, beside those that a paper gives."""

import msgspec
from msgspec import Struct

from engines.evaluate.statistics import Estimate, Share


class Figure(Struct, frozen=True):
    name: str
    # None where the paper gives no number.
    paper: float | None
    # None where it could not be measured.
    here: float | Estimate | Share | None
    # How both are written, as for `format`: ".1%" for a percentage, ".0f" for a count.
    form: str = ".3f"


class Comparison(Struct, frozen=True):
    title: str
    figures: list[Figure]
    # Every way in which this run was not the paper's, a sentence each.
    notes: list[str]


def written(comparison: Comparison, as_json: bool) -> str:
    if as_json:
        return msgspec.json.encode(comparison).decode()
    rows = [("", "Paper", "Here", "95% interval"), *map(_cells, comparison.figures)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    table = [
        f"{name:<{widths[0]}}  {paper:>{widths[1]}}  {here:>{widths[2]}}  {interval}".rstrip()
        for name, paper, here, interval in rows
    ]
    return "\n".join([comparison.title, "", *table, "", *comparison.notes]).rstrip()


def _cells(figure: Figure) -> tuple[str, str, str, str]:
    def number(value: float | None) -> str:
        return "-" if value is None else format(value, figure.form)

    here = figure.here
    if not isinstance(here, Estimate | Share):
        return figure.name, number(figure.paper), number(here), ""
    counted = f" ({here.count} of {here.total})" if isinstance(here, Share) else ""
    interval = f"{number(here.low)} to {number(here.high)}{counted}"
    return figure.name, number(figure.paper), number(here.value), interval
