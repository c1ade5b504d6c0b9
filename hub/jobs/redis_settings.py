"""A runner's settings file. The hub's has the same keys."""

from pathlib import Path

from protocol.config import Settings


class RedisSettings(Settings, frozen=True, omit_defaults=True, kw_only=True):
    # rediss://host:6379, with /N for a database; redis:// on this machine only; or unix:///path.
    redis_url: str | None = None
    redis_password: str | None = None
    # PEM. Without it, the system's authorities must vouch for the server.
    redis_ca_file: Path | None = None
