"""The playbooks' way into rollsight's own code, on the control machine."""

import base64
from collections.abc import Callable
from pathlib import Path

import msgspec

from deploy import debs, parcels
from deploy.platforms import platform_of
from rollsight.fleet.settings import checked_toml


def release(host: dict[str, str], wheel: str, extras: list[str]) -> dict[str, object]:
    made = parcels.parcels_for(platform_of(host["machine"], host["glibc"]), Path(wheel), sorted(set(extras)))
    return {
        "parcels": {
            kind: {"folder": str(each.folder), "script": str(each.script)} for kind, each in made.items()
        },
        "schema": parcels.schema_of(Path(wheel)),
    }


class FilterModule:
    def filters(self) -> dict[str, Callable[..., object]]:
        return {
            "rollsight_debs": lambda state, *wanted: str(debs.missing_debs(base64.b64decode(state), *wanted)),
            "rollsight_python": lambda _: str(parcels.HOME / parcels.PYTHON / "bin/python3"),
            "rollsight_release": release,
            "rollsight_source": lambda name, version: str(parcels.source_archive(name, version)),
            "rollsight_toml": lambda text, service: checked_toml(msgspec.json.decode(str(text)), service),
        }
