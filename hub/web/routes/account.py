"""One's own password, and API tokens."""

from datetime import datetime
from typing import Annotated

from fastapi import APIRouter, Form, HTTPException, Request, Response
from pydantic import BaseModel
from sqlalchemy import select
from sqlalchemy.orm import Session

from hub import accounts, auth, free_tries, passwords
from hub.roles import Role, User
from hub.store.paging import page_of
from hub.store.tables.accounts import TokenRow, UserRow
from hub.web.access import Admin, Viewer
from hub.web.pages import Paged, Paging, Reading, RowId, TheOffice, found, page, see
from hub.web.routes.login import Field, check_password, set_login_cookies
from hub.web.routes.users import Account
from hub.web.shapes import moment
from protocol.errors import InputError

router = APIRouter(tags=["Users"])


class Token(BaseModel):
    id: int
    name: str
    user: str
    role: Role
    created_at: datetime


@router.get("/api/me")
def get_own_account(user: Viewer) -> Account:
    """Who you are, with the role that this token or login has."""
    return Account(id=user.id, name=user.name, role=user.role, enabled=True)


@router.get("/api/tokens")
def list_tokens(user: Viewer, session: Reading, paging: Paging) -> Paged[Token]:
    """Your API tokens or, for an admin, everyone's. Only the console and the terminal can make one."""
    return _tokens(session, paging, of=None if user.may(Role.ADMIN) else user)


@router.delete("/api/tokens/{token_id}", status_code=204)
def revoke_token(user: Viewer, office: TheOffice, token_id: RowId) -> None:
    """Revokes one of your tokens. An admin can revoke anyone's."""
    with office.database.writing() as session:
        token = found(session, TokenRow, token_id, "token")
        if not user.may(Role.ADMIN):
            if token.user_id != user.id:
                raise HTTPException(404, "There is no such token.")
            if not user.may(token.role):
                _need_a_login(user)
        auth.revoke_api_token(session, user, token)


@router.get("/account")
def account_page(request: Request, user: Viewer, session: Reading, paging: Paging) -> Response:
    roles = [role for role in Role if user.may(role)]
    return page(request, "account.html", tokens=_tokens(session, paging, of=user), roles=roles)


@router.get("/admin/tokens")
def tokens_page(request: Request, _: Admin, session: Reading, paging: Paging) -> Response:
    return page(request, "admin/tokens.html", tokens=_tokens(session, paging, of=None))


@router.post("/account/password")
def change_password(
    request: Request, user: Viewer, office: TheOffice, current: Field = "", new: Field = "", again: Field = ""
) -> Response:
    _need_a_login(user)
    if new != again:
        raise InputError("The two new passwords differ.")
    with office.database.reading() as session:
        row = session.get_one(UserRow, user.id)
    # Throttled too, or a console that was left open would be a place to guess at leisure.
    if not check_password(request, free_tries.from_a_login(user.name), row, current):
        raise InputError("That is not your current password.")
    password_hash = passwords.hash_of_new(new)
    response = see("/account?changed=password")
    with office.database.writing() as session:
        row = session.get_one(UserRow, user.id)
        accounts.set_password(session, user, row, password_hash)
        set_login_cookies(request, response, row, auth.begin_login(session, row))
    return response


@router.post("/account/tokens")
def make_token(
    request: Request, user: Viewer, office: TheOffice, name: Field, role: Annotated[Role, Form()]
) -> Response:
    _need_a_login(user)
    with office.database.writing() as session:
        token = auth.make_api_token(session, user, session.get_one(UserRow, user.id), name, role)
    return page(request, "new_token.html", 201, name=name, token=token, address=request.base_url)


@router.post("/account/tokens/{token_id}/revoke")
def revoke_own_token_by_form(user: Viewer, office: TheOffice, token_id: RowId) -> Response:
    revoke_token(user, office, token_id)
    return see("/account")


@router.post("/admin/tokens/{token_id}/revoke")
def revoke_any_token_by_form(admin: Admin, office: TheOffice, token_id: RowId) -> Response:
    revoke_token(admin, office, token_id)
    return see("/admin/tokens")


def _need_a_login(user: User) -> None:
    """Or a token that leaked could outlive its revoking, by making another."""
    if user.token_name is not None:
        raise HTTPException(403, "That cannot be done with an API token. Log in.")


def _tokens(session: Session, paging: Paging, of: User | None) -> Paged[Token]:
    query = select(TokenRow).filter_by(user_id=of.id) if of else select(TokenRow)
    rows = page_of(session, query, [TokenRow.id], paging.after, paging.limit, descending=True)
    items = [
        Token(
            id=row.id,
            name=row.name,
            user=row.user.name,
            role=Role(row.role),
            created_at=moment(row.created_at),
        )
        for row in rows.items
    ]
    return Paged(items=items, next=rows.next)
