"""Who may use the console, and what they changed."""

from sqlalchemy import ForeignKey
from sqlalchemy.orm import Mapped, mapped_column, relationship

from hub.store.tables.base import Table


class UserRow(Table):
    """Never deleted, so that what a user signed keeps its name."""

    __tablename__ = "users"

    id: Mapped[int] = mapped_column(primary_key=True)
    name: Mapped[str] = mapped_column(unique=True)
    password_hash: Mapped[str]
    role: Mapped[str]
    disabled_at: Mapped[float | None]


class LoginRow(Table):
    __tablename__ = "logins"

    token_sha256: Mapped[str] = mapped_column(primary_key=True)
    user_id: Mapped[int] = mapped_column(ForeignKey("users.id"))
    expires_at: Mapped[float]


class TokenRow(Table):
    """An API token. It may do what both its own role and its user's allow."""

    __tablename__ = "tokens"

    id: Mapped[int] = mapped_column(primary_key=True)
    token_sha256: Mapped[str] = mapped_column(unique=True)
    user_id: Mapped[int] = mapped_column(ForeignKey("users.id"))
    name: Mapped[str]
    role: Mapped[str]
    created_at: Mapped[float]

    user: Mapped[UserRow] = relationship(lazy="joined")


class ChangeRow(Table):
    """Only ever added to. The id gives the order, whatever the clock said."""

    __tablename__ = "changes"

    id: Mapped[int] = mapped_column(primary_key=True)
    at: Mapped[float]
    who: Mapped[str]
    action: Mapped[str]
    subject: Mapped[str]
    detail: Mapped[str]
