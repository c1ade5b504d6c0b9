"""The cameras, and the page on which one is aimed and calibrated."""

from collections.abc import Callable
from typing import Annotated, Literal

import msgspec
from fastapi import APIRouter, Form, HTTPException, Query, Request, Response, UploadFile
from sqlalchemy import select

from engines.arrays import Image
from engines.optics import target
from engines.vision.images import decode_image
from hub.calibration.chart_values import parse_chart_values
from hub.calibration.copies import keep
from hub.calibration.facts import facts_of
from hub.floor.pictures import LOOKS, Pictures
from hub.office import Office
from hub.roles import User
from hub.store.tables.cameras import CameraRow
from hub.store.tables.lines import NodeRow
from hub.web.access import Admin, Viewer
from hub.web.pages import Reading, RowId, TheOffice, found, page, see
from protocol.calibration import MOST_VIEWS, Calibration, Look, blank_unless_for
from protocol.errors import InputError
from protocol.limits import MOST_PHOTO_SIDE_PX

router = APIRouter()

FRESH_S = 5.0
NO_PICTURE = "There is no fresh picture from this camera."

Offset = Annotated[float | None, Form(ge=-100_000, le=100_000)]
Step = Callable[[Calibration], tuple[Calibration, list[str]]]


@router.get("/cameras")
def cameras_page(request: Request, _: Viewer, session: Reading) -> Response:
    rows = session.scalars(select(CameraRow).join(NodeRow).order_by(NodeRow.name, CameraRow.name))
    return page(request, "cameras.html", cameras=[(row, facts_of(row.calibration)) for row in rows])


@router.get("/cameras/target.pdf")
def calibration_target(
    _: Viewer,
    width_mm: Annotated[float, Query(ge=50, le=5_000)] = target.A4_WIDTH_MM,
    square_mm: Annotated[float, Query(ge=1, le=200)] = target.SQUARE_MM,
) -> Response:
    return Response(target.target_pdf(width_mm, square_mm), media_type="application/pdf")


@router.get("/cameras/{camera_id}")
def camera_page(request: Request, _: Admin, session: Reading, camera_id: RowId) -> Response:
    row = found(session, CameraRow, camera_id, "camera")
    return page(
        request, "camera.html", camera=row, facts=facts_of(row.calibration), square_mm=target.SQUARE_MM
    )


@router.get("/cameras/{camera_id}/look")
def camera_look(_: Admin, office: TheOffice, session: Reading, camera_id: RowId) -> Response:
    """Asking is what keeps the node sending."""
    row = found(session, CameraRow, camera_id, "camera")
    trouble = "; ".join(filter(None, [*(row.node.alarms or ()), row.node.trouble]))
    answer = {"look": _fresh_look(office, camera_id), "trouble": trouble}
    return Response(msgspec.json.encode(answer), media_type="application/json")


@router.post("/cameras/{camera_id}/views")
def add_target_view(_: Admin, office: TheOffice, camera_id: RowId) -> Response:
    look = _needed_look(office, camera_id)
    if look.target is None:
        raise InputError("The target is not in the picture, or is too small or soft to be read.")
    with office.database.writing() as session:
        row = found(session, CameraRow, camera_id, "camera")
        views = [view for view in row.views if view.shape == look.shape]
        if len(views) >= MOST_VIEWS:
            raise InputError(f"{MOST_VIEWS} views are enough.")
        row.views = (*views, msgspec.structs.replace(look, jpeg=b""))
    return see(f"/cameras/{camera_id}")


@router.post("/cameras/{camera_id}/views/drop")
def drop_target_views(_: Admin, office: TheOffice, camera_id: RowId) -> Response:
    with office.database.writing() as session:
        found(session, CameraRow, camera_id, "camera").views = ()
    return see(f"/cameras/{camera_id}")


@router.post("/cameras/{camera_id}/lens")
def measure_lens(
    admin: Admin,
    office: TheOffice,
    camera_id: RowId,
    square_mm: Annotated[float, Form(ge=1, le=200)],
    across_mm: Offset = None,
    along_mm: Offset = None,
) -> Response:
    # SciPy takes a while to load, and a hub must start quickly.
    from engines.optics.geometry import mark_at, with_geometry

    with office.database.reading() as session:
        looks = found(session, CameraRow, camera_id, "camera").views
    if not looks:
        raise InputError("Add a view of the target first.")
    first, views = looks[0], [look.target for look in looks if look.target]
    mark = mark_at(across_mm, along_mm, first.rows_reversed)
    _apply(
        office,
        admin,
        camera_id,
        first,
        lambda old: with_geometry(old, views, square_mm, mark, first.line_scan),
    )
    return drop_target_views(admin, office, camera_id)


@router.post("/cameras/{camera_id}/flat")
def measure_flat_field(admin: Admin, office: TheOffice, camera_id: RowId) -> Response:
    from engines.optics.flat import with_flat

    look = _needed_look(office, camera_id)
    return _apply(office, admin, camera_id, look, lambda old: with_flat(old, _image_of(look)))


@router.post("/cameras/{camera_id}/colour")
def measure_colours(
    admin: Admin,
    office: TheOffice,
    camera_id: RowId,
    values: UploadFile,
    corners: Annotated[str, Form()],
    columns: Annotated[int, Form(ge=2, le=100)],
    illuminant: Annotated[Literal["D65", "D50"], Form()],
) -> Response:
    from engines.optics.chart import corners_from, with_colour

    look, labs = (
        _needed_look(office, camera_id),
        parse_chart_values(values.file.read(), values.filename or ""),
    )
    chart = _image_of(look), corners_from(corners), columns, labs
    return _apply(office, admin, camera_id, look, lambda old: with_colour(old, *chart, illuminant))


@router.post("/cameras/{camera_id}/forget")
def forget_calibration(admin: Admin, office: TheOffice, camera_id: RowId) -> Response:
    with office.database.writing() as session:
        row = found(session, CameraRow, camera_id, "camera")
        if row.calibration:
            keep(session, admin, row, Calibration(row.calibration.shape), ["All measurements were dropped."])
    return see(f"/cameras/{camera_id}")


def _fresh_look(office: Office, camera_id: int) -> Look | None:
    latest = Pictures(office.settings, LOOKS).watch(camera_id)
    return msgspec.msgpack.decode(latest[0], type=Look) if latest and latest[1] < FRESH_S else None


def _needed_look(office: Office, camera_id: int) -> Look:
    with office.database.reading() as session:
        found(session, CameraRow, camera_id, "camera")
    if look := _fresh_look(office, camera_id):
        return look
    raise InputError(NO_PICTURE)


def _image_of(look: Look) -> Image:
    return decode_image(look.jpeg, "The camera's picture", MOST_PHOTO_SIDE_PX**2)


def _apply(office: Office, admin: User, camera_id: int, look: Look, step: Step) -> Response:
    """The fit runs outside the transaction, so that no result waits for it."""
    with office.database.reading() as session:
        before = found(session, CameraRow, camera_id, "camera").calibration
    calibration, notes = step(blank_unless_for(look.shape, before))
    with office.database.writing() as session:
        row = found(session, CameraRow, camera_id, "camera")
        if row.calibration != before:
            raise HTTPException(409, "Somebody else has just calibrated this camera. Try again.")
        keep(session, admin, row, calibration, notes)
    return see(f"/cameras/{camera_id}")
