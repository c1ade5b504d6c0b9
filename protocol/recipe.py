"""An article's settings. The hub owns them, and a version never changes."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from protocol.colour import Lab
from protocol.roll.profile import Profile

# Cloth comes as a roll. The others come as the pieces of a lot.
Material = Literal["cloth", "leather", "zipper"]


class Sensitivity(Struct, frozen=True):
    false_alarms_per_100_m2: Annotated[float, Meta(gt=0, le=100_000)] = 1.0
    smallest_flaw_mm: Annotated[float, Meta(ge=0, le=1_000)] = 0.0
    # The share of clean cloth that goes to stage 2. The default suits two cores.
    second_look_percent: Annotated[float, Meta(ge=0, le=100)] = 0.03


class Dye(Struct, frozen=True):
    """How one colourway of an article looks to one line's camera."""

    # The mean grey level, which is its shade standard.
    level: Annotated[float, Meta(ge=0, le=256)]
    # The spread of its unevenness, as a fraction of its brightness.
    grain: Annotated[float, Meta(ge=0, le=10)]
    # On a colour camera. See `engines.vision.hue`.
    hue: tuple[float, float] | None = None
    # The standard for CIEDE2000, on a camera whose colour is calibrated.
    colour: Lab | None = None


class StopRules(Struct, frozen=True):
    """What stops the line. With none set, nothing does."""

    any_flaw: bool = False
    classes: Annotated[tuple[Annotated[str, Meta(max_length=100)], ...], Meta(max_length=64)] = ()
    # One flaw that goes on for this far along the roll.
    running_m: Annotated[float, Meta(ge=0.05, le=1_000)] | None = None
    # This many flaws at one pitch, or in one lane. Fewer than five cannot be told from chance.
    repeats: Annotated[int, Meta(ge=5, le=100)] | None = None


class Recipe(Struct, frozen=True):
    article: str
    version: int
    engine_id: str
    sensitivity: Sensitivity = Sensitivity()
    profile: Profile = Profile()
    stops: StopRules = StopRules()
    material: Material = "cloth"


# Stands in the records of cloth that ran with none.
NO_RECIPE = Recipe("", 0, "")
