"""An article's data sets, and pictures into and out of them."""

import tempfile
from contextlib import ExitStack
from datetime import datetime
from typing import Annotated
from urllib.parse import urlencode

from fastapi import APIRouter, Form, Query, Response, UploadFile
from fastapi.responses import StreamingResponse
from pydantic import BaseModel, Field
from sqlalchemy import select
from starlette.background import BackgroundTask

from hub.articles.catalogue import article_named
from hub.changes import record_change
from hub.jobs import exchange
from hub.jobs.data_sets import gather, version_of
from hub.jobs.pictures import add_clean_frames
from hub.names import checked_name
from hub.office import Office
from hub.roles import Role
from hub.store.paging import page_of
from hub.store.tables.jobs import DataSetRow
from hub.web.access import QualityManager, body_up_to, needs
from hub.web.pages import Paged, Paging, Reading, RowId, TheOffice, found, see
from hub.web.shapes import Body, moment
from protocol.errors import InputError

router = APIRouter(tags=["Retraining"], dependencies=[needs(Role.VIEWER)])

AN_ARCHIVE_FITS = [body_up_to(exchange.LARGEST_ARCHIVE_BYTES)]
ArticleQuery = Annotated[str, Query(max_length=200)]
FormText = Annotated[str, Form(max_length=200)]
PixelSize = Annotated[float | None, Form(gt=0, le=100, description="Left out, it is the engine's.")]


class OfArticle(Body):
    article: str = Field(max_length=200)


class Parts(BaseModel):
    training: int
    held_out: int


class DataSet(BaseModel):
    id: int
    article: str
    version: int
    created_at: datetime
    confirmed: Parts
    dismissed: Parts
    clean: Parts
    rolls: Parts

    @classmethod
    def of(cls, row: DataSetRow) -> "DataSet":
        counts = {kind: Parts(training=both[0], held_out=both[1]) for kind, both in row.counts.items()}
        return cls(
            id=row.id, article=row.article, version=row.version, created_at=moment(row.created_at), **counts
        )


class Added(BaseModel):
    pictures: int


def name_of(office: Office, article: str) -> str:
    """As the hub spells it."""
    with office.database.reading() as session:
        return article_named(session, article).name


def article_address(article: str) -> str:
    return f"/retraining/article?{urlencode({'name': article})}"


@router.get("/api/data-sets")
def list_data_sets(session: Reading, paging: Paging, article: ArticleQuery) -> Paged[DataSet]:
    """An article's versions, newest first."""
    versions = select(DataSetRow).filter_by(article=article_named(session, article).name)
    rows = page_of(session, versions, [DataSetRow.version], paging.after, paging.limit, descending=True)
    return Paged(items=[DataSet.of(row) for row in rows.items], next=rows.next)


@router.post("/api/data-sets", status_code=201)
def make_data_set(_: QualityManager, office: TheOffice, body: OfArticle) -> DataSet:
    """A version from the reviews and samples as they stand. If nothing has changed, it is the latest."""
    article = name_of(office, body.article)
    if not (pictures := gather(office, article)):
        raise InputError(f"{article} has no reviewed photos or samples yet.")
    with office.database.writing() as session:
        return DataSet.of(version_of(session, article, pictures))


@router.get("/api/data-sets/{data_set_id}/export", response_class=StreamingResponse)
def export_data_set(
    _: QualityManager, office: TheOffice, session: Reading, data_set_id: RowId, form: exchange.Form = "yolo"
) -> Response:
    """A zip. The held-out rolls are its `valid` part. `masks` is for leather, and `classes` for zippers."""
    row = found(session, DataSetRow, data_set_id, "data set")
    material = article_named(session, row.article).current.recipe.material
    if form not in exchange.FORMS_OF[material]:
        raise InputError(
            f"A data set of {material} is exported as {' or '.join(exchange.FORMS_OF[material])}."
        )
    with ExitStack() as stack:
        file = stack.enter_context(tempfile.TemporaryFile())
        exchange.export(office, row.pictures, form, file)
        file.seek(0)
        return StreamingResponse(
            iter(lambda: file.read(1 << 20), b""),
            media_type="application/zip",
            headers={"Content-Disposition": f'attachment; filename="data-set-{row.id}-{form}.zip"'},
            background=BackgroundTask(stack.pop_all().close),
        )


@router.post("/api/data-sets/import", status_code=201, dependencies=AN_ARCHIVE_FITS)
def import_data_set(
    user: QualityManager, office: TheOffice, article: FormText, file: UploadFile, mm_per_px: PixelSize = None
) -> DataSet:
    """Adds a zip of up to 500 MB to an article's pictures, and makes a version with them.

    For cloth it is in YOLO or COCO form. For leather and zippers it holds what `rollsight train` reads.
    """
    article = name_of(office, article)
    exchange.import_archive(office, user, article, file.file, (file.filename or "The file")[-100:], mm_per_px)
    return make_data_set(user, office, OfArticle(article=article))


@router.post("/api/samples", status_code=201, dependencies=AN_ARCHIVE_FITS)
def upload_samples(
    user: QualityManager,
    office: TheOffice,
    article: FormText,
    roll: FormText,
    files: list[UploadFile],
    mm_per_px: PixelSize = None,
) -> Added:
    """Adds whole frames of one roll's good cloth."""
    article, roll = name_of(office, article), checked_name(roll, "a roll")
    contents = [(file.filename or "A picture", file.file.read()) for file in files]
    count = len(add_clean_frames(office, article, roll, contents, mm_per_px))
    with office.database.writing() as session:
        record_change(session, user, "added clean cloth to", f"article {article}", f"{count} of roll {roll}")
    return Added(pictures=count)


@router.post("/retraining/data-sets")
def make_data_set_by_form(user: QualityManager, office: TheOffice, article: FormText) -> Response:
    return see(article_address(make_data_set(user, office, OfArticle(article=article)).article))


@router.post("/retraining/import", dependencies=AN_ARCHIVE_FITS)
def import_data_set_by_form(
    user: QualityManager, office: TheOffice, article: FormText, file: UploadFile, mm_per_px: PixelSize = None
) -> Response:
    return see(article_address(import_data_set(user, office, article, file, mm_per_px).article))


@router.post("/retraining/samples", dependencies=AN_ARCHIVE_FITS)
def upload_samples_by_form(
    user: QualityManager,
    office: TheOffice,
    article: FormText,
    roll: FormText,
    files: list[UploadFile],
    mm_per_px: PixelSize = None,
) -> Response:
    upload_samples(user, office, article, roll, files, mm_per_px)
    return make_data_set_by_form(user, office, article)
