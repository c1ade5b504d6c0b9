"""A service's settings from an inventory, checked before they reach its host."""

from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import msgspec

from protocol.errors import InputError

_KINDS = {
    "hub": "hub.settings:HubSettings",
    "node": "node.settings:NodeSettings",
    "worker": "node.settings:WorkerSettings",
    "jobs": "hub.jobs.redis_settings:RedisSettings",
}


def checked_toml(settings: dict[str, Any], service: str) -> str:
    try:
        msgspec.convert(settings, resolve_name(_KINDS[service]), dec_hook=lambda _, path: Path(path))
        return msgspec.toml.encode(settings).decode()
    except (msgspec.ValidationError, TypeError) as error:
        raise InputError(f"rollsight_{service}: {str(error).replace('`$.', '`')}.") from error
