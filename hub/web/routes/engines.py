"""The engines that the hub keeps, and their signatures."""

from datetime import datetime

from fastapi import APIRouter, HTTPException, Request, Response, UploadFile
from fastapi.responses import FileResponse
from pydantic import BaseModel, Field
from sqlalchemy import select

from hub.engine_store import add_engine, engine_path
from hub.office import Office
from hub.recipes import find_engine
from hub.store.paging import page_of
from hub.store.tables.files import EngineRow
from hub.store.tables.lines import LineRow
from hub.web.access import Admin, body_up_to
from hub.web.pages import Paged, Paging, Reading, TheOffice, page, see
from hub.web.shapes import moment
from protocol.recipe import Material
from protocol.transfers import LARGEST_ENGINE_BYTES

router = APIRouter(tags=["Engines"])

AN_ENGINE_FITS = [body_up_to(LARGEST_ENGINE_BYTES)]


class StoredEngine(BaseModel):
    id: str
    name: str
    material: Material
    size_bytes: int
    added_at: datetime
    signature: str = Field(description="The hub's detached Ed25519 signature of the id.")

    @classmethod
    def of(cls, office: Office, row: EngineRow) -> "StoredEngine":
        signature = office.signer.sign_engine(row.engine_id)
        return cls(
            id=row.engine_id,
            name=row.name,
            material=row.material,
            size_bytes=row.size_bytes,
            added_at=moment(row.added_at),
            signature=signature,
        )


@router.get("/api/engines")
def list_engines(_: Admin, office: TheOffice, session: Reading, paging: Paging) -> Paged[StoredEngine]:
    """The engines that the hub keeps, newest first."""
    rows = page_of(session, select(EngineRow), [EngineRow.id], paging.after, paging.limit, descending=True)
    return Paged(items=[StoredEngine.of(office, row) for row in rows.items], next=rows.next)


@router.post("/api/engines", status_code=201, dependencies=AN_ENGINE_FITS)
def upload_engine(admin: Admin, office: TheOffice, file: UploadFile) -> StoredEngine:
    """Checks an engine file of up to 500 MB, keeps it and signs it."""
    return StoredEngine.of(office, add_engine(office, admin, file.file, file.filename or "upload"))


@router.get("/api/engines/{engine_id}", response_class=FileResponse)
def download_engine(_: Admin, office: TheOffice, session: Reading, engine_id: str) -> Response:
    """The engine's file."""
    row = find_engine(session, engine_id)
    if row is None or not engine_path(office, row).exists():
        raise HTTPException(404, "The hub has no such engine.")
    return FileResponse(engine_path(office, row), filename=row.name, media_type="application/zip")


@router.get("/admin/engines")
def engines_page(
    request: Request, admin: Admin, office: TheOffice, session: Reading, paging: Paging
) -> Response:
    lines_of: dict[str, list[str]] = {}
    for line in session.scalars(select(LineRow).order_by(LineRow.name)):
        if line.wanted:
            lines_of.setdefault(line.wanted.recipe.engine_id, []).append(line.name)
    engines = list_engines(admin, office, session, paging)
    return page(request, "admin/engines.html", engines=engines, lines_of=lines_of)


@router.post("/admin/engines", dependencies=AN_ENGINE_FITS)
def upload_engine_by_form(admin: Admin, office: TheOffice, file: UploadFile) -> Response:
    upload_engine(admin, office, file)
    return see("/admin/engines")
