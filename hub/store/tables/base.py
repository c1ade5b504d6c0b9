"""What all tables share."""

from typing import Any

import msgspec
from sqlalchemy import (
    BigInteger,
    Dialect,
    Double,
    Integer,
    LargeBinary,
    MetaData,
    Text,
    TypeDecorator,
)
from sqlalchemy.orm import DeclarativeBase

# Past any epoch or odometer reading that the hub accepts.
FAR = 1 << 62


class Packed(TypeDecorator[Any]):
    """A protocol struct, kept as msgpack."""

    impl = LargeBinary
    cache_ok = True

    def __init__(self, kind: Any) -> None:
        super().__init__()
        self.kind = kind
        self._decoder = msgspec.msgpack.Decoder(kind)

    def process_bind_param(self, value: Any, dialect: Dialect) -> bytes | None:
        return None if value is None else msgspec.msgpack.encode(value)

    def process_result_value(self, value: bytes | None, dialect: Dialect) -> Any:
        return None if value is None else self._decoder.decode(value)


class AnyText(TypeDecorator[str]):
    """PostgreSQL refuses NUL in text, and one stray byte in a roll's number must not cost the roll."""

    impl = Text
    cache_ok = True

    @property
    def python_type(self) -> type[str]:
        return str

    def process_bind_param(self, value: str | None, dialect: Dialect) -> str | None:
        return value and value.replace("\0", "\N{REPLACEMENT CHARACTER}")


class Table(DeclarativeBase):
    # Named constraints, so that a later migration can drop one on any database.
    metadata = MetaData(
        naming_convention={
            "pk": "pk_%(table_name)s",
            "fk": "fk_%(table_name)s_%(column_0_name)s",
            "uq": "uq_%(table_name)s_%(column_0_N_name)s",
            "ix": "ix_%(table_name)s_%(column_0_N_name)s",
        }
    )
    # Micrometres outgrow 32 bits at 2 km. SQLite's INTEGER has 64, and only that type numbers its own rows.
    type_annotation_map = {  # noqa: RUF012
        int: BigInteger().with_variant(Integer(), "sqlite"),
        float: Double(),
        str: AnyText(),
    }
