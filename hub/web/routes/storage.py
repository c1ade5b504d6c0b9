"""How full the hub is."""

import shutil

from fastapi import APIRouter, Request, Response
from pydantic import BaseModel, Field

from hub.retention import retention_state
from hub.web.access import Admin, Viewer
from hub.web.pages import Reading, TheOffice, page

router = APIRouter(tags=["Storage"])


class Storage(BaseModel):
    photos: int
    photo_bytes: int
    photo_quota_bytes: int
    keep_photos_days: float
    free_bytes: int
    keep_free_bytes: int
    warning: str | None = Field(description="Set well before photos are removed for want of room.")


@router.get("/api/storage")
def get_storage(_: Viewer, office: TheOffice, session: Reading) -> Storage:
    """The room that photos take, and the limits past which the oldest are removed."""
    state, settings = retention_state(session), office.settings
    return Storage(
        photos=state.photo_count,
        photo_bytes=state.photo_bytes,
        photo_quota_bytes=settings.photo_quota_bytes,
        keep_photos_days=settings.keep_photos_days,
        free_bytes=shutil.disk_usage(settings.folder).free,
        keep_free_bytes=settings.keep_free_bytes,
        warning=state.warning,
    )


@router.get("/admin/storage")
def storage_page(request: Request, admin: Admin, office: TheOffice, session: Reading) -> Response:
    database = "SQLite" if office.database.is_sqlite else "PostgreSQL"
    return page(request, "admin/storage.html", storage=get_storage(admin, office, session), database=database)
