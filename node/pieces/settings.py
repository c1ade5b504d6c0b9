"""The `[pieces]` table, which makes a node a station for hides or zippers."""

from typing import Annotated, Literal

from msgspec import Meta

from protocol.config import Settings

# A piece is: each frame; the frame after a sensor's signal; whatever comes into view and leaves again; or
# the rows that a camera scans between two stretches of bare belt.
Arrive = Literal["frame", "sensor", "view", "scan"]


class PieceSettings(Settings, frozen=True, omit_defaults=True):
    arrive: Arrive
    # From the sensor's signal until the piece is in the picture.
    sensor_delay_ms: Annotated[float, Meta(ge=0, le=10_000)] = 0.0
