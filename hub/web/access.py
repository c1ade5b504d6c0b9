"""How a route says who may use it, and how large a body it takes. The guard enforces both.

@router.post("/engines", dependencies=[body_up_to(100_000_000)])
def upload(user: Admin, file: UploadFile) -> ...
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated, Any

from fastapi import Depends, Request
from fastapi.dependencies.models import Dependant
from fastapi.routing import APIRoute

from hub.roles import Role, User

LARGEST_BODY_BYTES = 256_000


@dataclass(frozen=True)
class _Needs:
    # None lets anyone in.
    role: Role | None

    async def __call__(self, request: Request) -> User | None:
        user: User | None = request.state.user
        return user


@dataclass(frozen=True)
class _BodyUpTo:
    most_bytes: int

    async def __call__(self) -> None:
        """Only a mark on the route: the body is read before any dependency runs."""


def needs(role: Role) -> Any:
    """For the `dependencies` of a route or of a whole router. Where several apply, the highest counts."""
    return Depends(_Needs(role))


def body_up_to(most_bytes: int) -> Any:
    return Depends(_BodyUpTo(most_bytes))


PUBLIC = Depends(_Needs(None))

Viewer = Annotated[User, needs(Role.VIEWER)]
Operator = Annotated[User, needs(Role.OPERATOR)]
QualityManager = Annotated[User, needs(Role.QUALITY_MANAGER)]
Admin = Annotated[User, needs(Role.ADMIN)]


@dataclass(frozen=True)
class Rule:
    """With no role and not public, it admits nobody."""

    least_role: Role | None = None
    is_public: bool = False
    largest_body_bytes: int = LARGEST_BODY_BYTES


def rule_of(route: APIRoute) -> Rule:
    marks = list(_calls(route.dependant))
    roles = [mark.role for mark in marks if isinstance(mark, _Needs) and mark.role]
    sizes = [mark.most_bytes for mark in marks if isinstance(mark, _BodyUpTo)]
    return Rule(
        least_role=max(roles, key=lambda role: role.rank, default=None),
        is_public=not roles and _Needs(None) in marks,
        largest_body_bytes=max(sizes, default=LARGEST_BODY_BYTES),
    )


def _calls(dependant: Dependant) -> Iterator[object]:
    for each in dependant.dependencies:
        yield each.call
        yield from _calls(each)
