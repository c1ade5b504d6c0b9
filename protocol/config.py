"""Settings files: TOML, checked against a Struct."""

from pathlib import Path
from typing import TypeVar

import msgspec

from protocol.errors import InputError


class Settings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The base of every table of settings, so that a misspelt one is an error and not a default."""


Config = TypeVar("Config", bound=msgspec.Struct)


def load_config(path: Path, kind: type[Config]) -> Config:
    """Settings of type `Path` are taken from the file's own folder."""

    def beside_the_file(_: type, setting: object) -> Path:
        if not isinstance(setting, str):
            raise TypeError(f"Expected a path in quotes, got {setting!r}")
        return path.absolute().parent / Path(setting).expanduser()

    try:
        return msgspec.toml.decode(path.read_text(encoding="utf-8-sig"), type=kind, dec_hook=beside_the_file)
    except OSError as error:
        raise InputError(f"Cannot read the settings file {path}: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error
    except msgspec.DecodeError as error:
        raise InputError(f"{path}: {str(error).replace('`$.', '`')}.") from error
