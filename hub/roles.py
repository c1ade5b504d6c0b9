"""Who may do what. Each role may do all that those before it may."""

from dataclasses import dataclass
from enum import Enum


class Role(Enum):
    VIEWER = "viewer"
    OPERATOR = "operator"
    QUALITY_MANAGER = "quality-manager"
    ADMIN = "admin"

    @property
    def rank(self) -> int:
        return list(Role).index(self)

    @property
    def words(self) -> str:
        return self.value.replace("-", " ")


@dataclass(frozen=True)
class User:
    """Whoever sent a request."""

    id: int
    name: str
    role: Role
    # Set if the request came with an API token and not with a login.
    token_name: str | None = None

    def may(self, least: Role | str) -> bool:
        return self.role.rank >= Role(least).rank

    def __str__(self) -> str:
        return self.name if self.token_name is None else f"{self.name} (token {self.token_name})"
