"""The `[grafana]` table of the hub's settings."""

import re
from pathlib import Path
from urllib.parse import urlsplit

from protocol.config import Settings


class GrafanaSettings(Settings, frozen=True, omit_defaults=True):
    url: str
    # A service account's.
    token: str
    # As Grafana's server reaches it.
    prometheus_url: str = "http://localhost:9090"
    # PEM. Without it, an https address needs a certificate from a public authority.
    ca_file: Path | None = None

    def __post_init__(self) -> None:
        # No value is quoted, since any of them may hold a secret by mistake.
        for name, url in (("url", self.url), ("prometheus_url", self.prometheus_url)):
            if not _is_plain_url(url):
                raise ValueError(f"Write `{name}` as http://HOST:PORT or https://HOST/PATH, with no password")
        if not re.fullmatch(r"[!-~]+", self.token.strip()):
            raise ValueError("`token` must be a service account's token, which is one word")


def _is_plain_url(url: str) -> bool:
    try:
        parts = urlsplit(url)
        has_address = parts.hostname and parts.port != 0
    except ValueError:
        return False
    return bool(has_address and parts.scheme in ("http", "https") and not re.search(r"[\s@?#]", url))
