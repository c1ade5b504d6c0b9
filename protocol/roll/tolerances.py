"""A roll's measures beside what its profile allows. Grades, pages and documents all read these."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from protocol.geometry import UM_PER_MM
from protocol.roll.measures import Measures, Series
from protocol.roll.profile import Profile, length_um

NOT_MEASURED = "not measured"


@dataclass(frozen=True)
class Check:
    # For the API, with its unit.
    key: str
    name: str
    series: Series
    limit: float | None
    text_of: Callable[[float], str]
    # Otherwise the limit is on its size, either way.
    is_least: bool = False

    @property
    def worst(self) -> tuple[int, float] | None:
        """Where, and what."""
        return max(self.series, key=lambda row: self._badness(row[1]), default=None)

    @property
    def text(self) -> str:
        return self.text_of(worst[1]) if (worst := self.worst) else NOT_MEASURED

    @property
    def limit_text(self) -> str:
        bound = "at least" if self.is_least else "at most"
        return "" if self.limit is None else f"{bound} {self.text_of(self.limit)}"

    @property
    def verdict(self) -> Literal["pass", "fail", "incomplete"] | None:
        """None with no limit. What has a limit and was not measured never passes."""
        if self.limit is None:
            return None
        if (worst := self.worst) is None:
            return "incomplete"
        return "fail" if self.is_outside(worst[1]) else "pass"

    def is_outside(self, value: float) -> bool:
        return self.limit is not None and self._badness(value) > self._badness(self.limit)

    def _badness(self, value: float) -> float:
        return -value if self.is_least else abs(value)


def checks_of(measures: Measures, profile: Profile) -> list[Check]:
    margins_um, least = 2 * length_um(profile.selvedge_margin), profile.least_usable_width
    usable = tuple(
        (along_um, (width_um - margins_um) / UM_PER_MM) for along_um, width_um in measures.width_um
    )
    least_mm = length_um(least) / UM_PER_MM if least else None

    def width(mm: float) -> str:
        return profile.scale.across(round(mm * UM_PER_MM))

    percent, shade = "{:.1f}%".format, "ΔE {:.2f}".format
    return [
        Check("usable_width_mm", "usable width", usable, least_mm, width, is_least=True),
        Check("bow_percent", "bow", measures.bow_percent, profile.most_bow_percent, percent),
        Check("skew_percent", "skew", measures.skew_percent, profile.most_skew_percent, percent),
        Check(
            "shade_from_standard",
            "shade from the standard",
            measures.from_standard,
            profile.most_shade_from_standard,
            shade,
        ),
        Check(
            "shade_side_to_centre",
            "shade side to centre",
            measures.side_to_centre,
            profile.most_shade_side_to_centre,
            shade,
        ),
        Check(
            "shade_end_to_end", "shade end to end", measures.from_start, profile.most_shade_end_to_end, shade
        ),
    ]
