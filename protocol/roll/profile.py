"""A buyer's grading rules. Lengths are text with a unit, as the buyer's terms give them."""

from collections.abc import Mapping
from fractions import Fraction
from pathlib import Path
from typing import Annotated, Literal

from msgspec import Meta, Struct, ValidationError, convert
from msgspec.structs import asdict

from protocol.config import load_config
from protocol.errors import InputError
from protocol.geometry import UM_PER_M
from protocol.roll.units import IMPERIAL, METRIC, UM_PER_YD, Scale, parse_length

DEFAULT_ROLL_LIMIT_PER_100_YD2 = 40.0

PointLimit = Annotated[float, Meta(ge=0, le=100_000)]
Tolerance = Annotated[float, Meta(gt=0, le=100)]

_LENGTH_FIELDS = (
    "declared_width",
    "least_usable_width",
    "selvedge_margin",
    "failing_running_length",
    "most_uninspected_stretch",
    "flaw_margin",
)


class Profile(Struct, frozen=True):
    # Left out, it is metric, unless `rollsight grade` is given a length in yards.
    units: Literal["metric", "imperial"] | None = None
    roll_limit_per_100_yd2: PointLimit | None = None
    roll_limit_per_100_m2: PointLimit | None = None
    shipment_limit_per_100_yd2: PointLimit | None = None
    shipment_limit_per_100_m2: PointLimit | None = None
    hole_classes: tuple[str, ...] = ("hole",)
    every_hole_scores_4: bool = False
    ignored_classes: tuple[str, ...] = ()
    declared_width: str | None = None
    least_usable_width: str | None = None
    selvedge_margin: str = "0mm"
    failing_running_length: str | None = None
    most_uninspected_percent: Annotated[float, Meta(ge=0, le=100)] = 2.0
    most_uninspected_stretch: str = "1m"
    most_bow_percent: Tolerance | None = None
    most_skew_percent: Tolerance | None = None
    # In CIEDE2000.
    most_shade_from_standard: Tolerance | None = None
    most_shade_side_to_centre: Tolerance | None = None
    most_shade_end_to_end: Tolerance | None = None
    # These two are for leather: the share of it that may be flawed, and how near a flaw it cannot be cut.
    most_flawed_percent: Annotated[float, Meta(ge=0, le=100)] = 1.0
    flaw_margin: str = "10mm"

    def __post_init__(self) -> None:
        # ValueError, since that is what msgspec reports as a fault in the document.
        for limit in ("roll_limit", "shipment_limit"):
            if None not in (getattr(self, f"{limit}_per_100_yd2"), getattr(self, f"{limit}_per_100_m2")):
                raise ValueError(f"give {limit}_per_100_yd2 or {limit}_per_100_m2, not both")
        for name in _LENGTH_FIELDS:
            try:
                length_um(getattr(self, name))
            except InputError as error:
                raise ValueError(f"{name}: {error}") from None

    @property
    def scale(self) -> Scale:
        return IMPERIAL if self.units == "imperial" else METRIC

    @property
    def roll_limit_per_um2(self) -> Fraction:
        limit = _per_um2(self.roll_limit_per_100_yd2, self.roll_limit_per_100_m2)
        return _exact_rate(DEFAULT_ROLL_LIMIT_PER_100_YD2, UM_PER_YD) if limit is None else limit

    @property
    def roll_limit_text(self) -> str:
        """Per 100 square units of its own scale."""
        return self.scale.limit(self.roll_limit_per_um2)

    @property
    def shipment_limit_per_um2(self) -> Fraction | None:
        return _per_um2(self.shipment_limit_per_100_yd2, self.shipment_limit_per_100_m2)


class _ProfileFile(Profile, frozen=True, forbid_unknown_fields=True):
    """In a file an unknown field is a misspelt rule. On the wire it comes from a newer release."""


def load_profile(path: Path) -> Profile:
    return Profile(**asdict(load_config(path, _ProfileFile)))


def parse_profile(rules: Mapping[str, object]) -> Profile:
    try:
        return Profile(**asdict(convert(rules, _ProfileFile, strict=False)))
    except ValidationError as error:
        raise InputError(f"Those rules cannot be used: {str(error).replace('`$.', '`')}.") from error


def length_um(setting: str | None) -> int:
    """One of a profile's lengths; 0 where it is left out."""
    return 0 if setting is None else parse_length(setting)[0]


def _per_um2(per_100_yd2: float | None, per_100_m2: float | None) -> Fraction | None:
    if per_100_m2 is not None:
        return _exact_rate(per_100_m2, UM_PER_M)
    return None if per_100_yd2 is None else _exact_rate(per_100_yd2, UM_PER_YD)


def _exact_rate(per_100_square_units: float, unit_um: int) -> Fraction:
    # Through text, so that 47.8 means 47.8 and a roll exactly on the limit passes.
    return Fraction(str(per_100_square_units)) / (100 * unit_um**2)
