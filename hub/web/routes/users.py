"""Users and their roles, for admins."""

from typing import Annotated

from fastapi import APIRouter, Form, Request, Response
from pydantic import BaseModel, Field
from sqlalchemy import select

from hub import accounts, passwords
from hub.roles import Role
from hub.store.paging import page_of_list
from hub.store.tables.accounts import UserRow
from hub.web.access import Admin
from hub.web.pages import Paged, Paging, Reading, RowId, TheOffice, found, page, see
from hub.web.shapes import Body

router = APIRouter(tags=["Users"])


class Account(BaseModel):
    id: int
    name: str
    role: Role
    enabled: bool

    @classmethod
    def of(cls, row: UserRow) -> "Account":
        return cls(id=row.id, name=row.name, role=Role(row.role), enabled=row.disabled_at is None)


class NewAccount(Body):
    name: str
    password: str
    role: Role = Role.VIEWER


class AccountChange(Body):
    role: Role | None = None
    enabled: bool | None = Field(None, description="Disabling ends the user's logins and API tokens.")
    password: str | None = Field(None, description="A new password ends the user's logins.")


@router.get("/api/users")
def list_users(_: Admin, session: Reading, paging: Paging) -> Paged[Account]:
    """Every user, by name."""
    users = session.scalars(select(UserRow)).all()
    rows = page_of_list(users, lambda user: (user.name.casefold(),), paging.after, paging.limit)
    return Paged(items=[Account.of(row) for row in rows.items], next=rows.next)


@router.post("/api/users", status_code=201)
def add_user(admin: Admin, office: TheOffice, new: NewAccount) -> Account:
    """Adds a user."""
    password_hash = passwords.hash_of_new(new.password)
    with office.database.writing() as session:
        row = accounts.add_user(session, admin, new.name, password_hash, new.role)
    return Account.of(row)


@router.patch("/api/users/{user_id}")
def change_user(admin: Admin, office: TheOffice, user_id: RowId, change: AccountChange) -> Account:
    """Changes what is given. The last admin cannot be demoted or disabled, and no user is ever deleted."""
    password_hash = None if change.password is None else passwords.hash_of_new(change.password)
    with office.database.writing() as session:
        row = found(session, UserRow, user_id, "user")
        if change.role:
            accounts.set_role(session, admin, row, change.role)
        if change.enabled is not None:
            accounts.set_enabled(session, admin, row, change.enabled)
        if password_hash:
            accounts.set_password(session, admin, row, password_hash)
    return Account.of(row)


@router.get("/admin/users")
def users_page(request: Request, admin: Admin, session: Reading, paging: Paging) -> Response:
    return page(request, "admin/users.html", users=list_users(admin, session, paging), roles=list(Role))


@router.post("/admin/users")
def add_user_by_form(admin: Admin, office: TheOffice, new: Annotated[NewAccount, Form()]) -> Response:
    add_user(admin, office, new)
    return see("/admin/users")


@router.post("/admin/users/{user_id}")
def change_user_by_form(
    admin: Admin, office: TheOffice, user_id: RowId, change: Annotated[AccountChange, Form()]
) -> Response:
    change_user(admin, office, user_id, change.model_copy(update={"password": change.password or None}))
    return see("/admin/users")
