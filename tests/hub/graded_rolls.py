"""Whole rolls in the store, and what people do with them there."""

from sqlalchemy import func, select

from hub.review import signing
from hub.store.figures import store_figures
from hub.store.tables.rolls import RollRow
from tests.hub.playing import PASSWORD, report
from tests.protocol.roll.made import ended, segment, started


def add_roll(office, *sightings, number="R-1", length_m=100, dark_m=0, article="Twill", **columns):
    """Ends with `dark_m` uninspected. Returns its id."""
    with office.database.reading() as session:
        epoch = session.scalar(select(func.count(RollRow.id))) + 1
    seen_m = length_m - dark_m
    segments = [
        segment(
            at,
            min(at + 10, seen_m),
            *(s for s in sightings if at <= s.place.along_um / 1e6 < at + 10),
            epoch=epoch,
        )
        for at in range(0, seen_m, 10)
    ]
    if dark_m:
        segments.append(segment(seen_m, length_m, reason="too dark", epoch=epoch))
    report(
        office, started(0, number, epoch=epoch, article=article), *segments, ended(length_m, number, epoch)
    )
    with office.database.writing() as session:
        roll = session.scalars(select(RollRow).filter_by(number=number)).one()
        for name, value in columns.items():
            setattr(roll, name, value)
        store_figures(session, roll)
        return roll.id


def sign_off(office, roll_id):
    with office.database.writing() as session:
        signing.sign_off(session, "ada", session.get(RollRow, roll_id))


def reopen(office, roll_id):
    with office.database.writing() as session:
        signing.reopen(session, "ada", session.get(RollRow, roll_id), "a second look")


def open_page(page, console, path):
    page.request.post(f"{console.url}/login", form={"name": "ada", "password": PASSWORD})
    page.goto(console.url + path)
