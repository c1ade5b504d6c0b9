"""The columns of the chart over time. Sizes are shares of the chart's own."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date, timedelta

from hub.reports.axes import round_step
from hub.trends.reading import Total
from protocol.roll.units import Scale

MOST_DAY_COLUMNS = 92
MOST_LABELS = 8
GRID_LINES = 4


@dataclass(frozen=True)
class Column:
    first_day: date
    total: Total
    # None where nothing was inspected.
    height: float | None


@dataclass(frozen=True)
class Chart:
    period: str
    columns: list[Column]
    # Pairs of a share and its words: up the side, and along the bottom.
    levels: list[tuple[float, str]]
    ticks: list[tuple[float, str]]


def chart_of(days: Mapping[date, Total], scale: Scale) -> Chart:
    """Flaws per area, by day or, over a long period, by week from Monday."""
    is_weekly = len(days) > MOST_DAY_COLUMNS
    totals: dict[date, Total] = defaultdict(Total)
    first = min(days)
    for day, total in days.items():
        totals[max(day - timedelta(day.weekday()), first) if is_weekly else day] += total
    rates = [total.flaws_per_100(scale) for total in totals.values()]
    step = round_step((max(rate or 0 for rate in rates) or 1) / GRID_LINES)
    columns = [
        Column(day, total, None if rate is None else rate / (step * GRID_LINES))
        for (day, total), rate in zip(totals.items(), rates, strict=True)
    ]
    labelled = list(enumerate(totals))[:: (len(totals) - 1) // MOST_LABELS + 1]
    return Chart(
        period="week" if is_weekly else "day",
        columns=columns,
        levels=[(index / GRID_LINES, f"{index * step:g}") for index in range(GRID_LINES + 1)],
        ticks=[((index + 0.5) / len(totals), f"{day.day} {day:%b}") for index, day in labelled],
    )
