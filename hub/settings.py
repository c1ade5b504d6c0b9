"""The hub's settings file."""

import math
from pathlib import Path
from typing import Annotated

from msgspec import Meta
from sqlalchemy import URL

from hub.grafana.settings import GrafanaSettings
from hub.jobs.redis_settings import RedisSettings
from hub.store import postgresql, sqlite
from protocol.metrics import Host, Port


class HubSettings(RedisSettings, frozen=True, omit_defaults=True):
    # Holds all that the hub keeps, but for a PostgreSQL database.
    folder: Path
    # Without it, the database is a SQLite file in the folder.
    database_url: str | None = None

    # A port of `*` here, or of 0 below, lets the system pick one.
    nodes_address: str = "tcp://127.0.0.1:5560"
    console_host: Annotated[str, Meta(min_length=1)] = "127.0.0.1"
    console_port: Annotated[int, Meta(ge=0, le=65_535)] = 8080
    # PEM files. Without them, a console that is open to the network makes its own certificate.
    console_certificate: Path | None = None
    console_key: Path | None = None
    # The names and addresses that people type to reach the console, for that certificate.
    console_names: tuple[str, ...] = ()
    # With no port, the usual one, or any that is free if another service has that.
    metrics_host: Host = "127.0.0.1"
    metrics_port: Port | None = None

    # Photos go, oldest first, once any of these three is passed.
    keep_photos_days: Annotated[float, Meta(gt=0)] = 365
    photo_quota_gb: Annotated[float, Meta(gt=0, le=1e9)] = 50
    keep_free_gb: Annotated[float, Meta(ge=0, le=1e9)] = 1

    grafana: GrafanaSettings | None = None

    @property
    def photo_quota_bytes(self) -> int:
        return math.ceil(self.photo_quota_gb * 1e9)

    @property
    def keep_free_bytes(self) -> int:
        return math.ceil(self.keep_free_gb * 1e9)

    @property
    def sqlite_file(self) -> Path:
        return self.folder / "hub.sqlite"

    @property
    def database(self) -> URL:
        if self.database_url is None:
            return sqlite.url_of(self.sqlite_file)
        return postgresql.url_of(self.database_url)
