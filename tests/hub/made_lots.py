"""Lots as a station would send them. A hide is a metre square, at a millimetre a pixel."""

import itertools

from sqlalchemy import select

from hub.store.tables.files import EngineRow
from hub.store.tables.rolls import RollRow
from protocol.geometry import PixelBox
from protocol.piece.grading import verdict_of
from protocol.piece.judgement import Flaw, Hide, Judgement, Label
from protocol.recipe import Recipe
from protocol.records import Piece, RollEnded, RollStarted
from protocol.roll.profile import Profile
from tests.hub.playing import report

RECIPES = {
    "leather": Recipe("Nappa", 1, "a" * 64, material="leather"),
    "zipper": Recipe("Coil 5", 1, "b" * 64, material="zipper"),
}
_epochs = itertools.count(1_000)


def square(x, y, side):
    return ((x, y), (x + side, y), (x + side, y + side), (x, y + side))


def flaw(name="cut", x=100, side=50, photo=None):
    box = PixelBox(x, 100, x + side, 100 + side)
    return Flaw(name, 0.9, box, side**2, square(x, 100, side), photo, photo and box)


def hide(*flaws):
    return Judgement(None, hide=Hide(1.0, square(0, 0, 1_000), 1_000_000, flaws))


def zipper(name="good"):
    return Judgement(None, label=Label(name, name == "good", 0.02 if name == "good" else 0.97))


def piece(number, judgement, lot="L1", **more):
    verdict = verdict_of(judgement, Profile())
    return Piece(lot, number, verdict, judgement, **{"width_px": 1_000, "height_px": 1_000, **more})


def lot_started(material, lot="L1", recipe=None):
    return RollStarted(lot, lot, next(_epochs), 0, ("top",), recipe or RECIPES[material])


def lot_ended(start, count):
    return RollEnded(start.roll_id, start.epoch, count, count)


def id_of(office, lot="L1"):
    with office.database.reading() as session:
        return session.scalars(select(RollRow.id).filter_by(uuid=lot)).one()


def run_lot(office, material, *judgements, lot="L1", count=None, recipe=None):
    """A piece may be given whole, or as None if it never comes. Returns the lot's id."""
    start = lot_started(material, lot, recipe)
    pieces = [
        each if isinstance(each, Piece) else piece(number, each, lot)
        for number, each in enumerate(judgements, 1)
        if each
    ]
    report(office, start, *pieces, lot_ended(start, count or len(judgements)))
    return id_of(office, lot)


def know_engines(office):
    """What the hub would have read from the recipes' engine files."""
    classes = {"leather": ("cut", "fold", "glue"), "zipper": ("good", "broken_teeth", "split_teeth")}
    with office.database.writing() as session:
        for material, recipe in RECIPES.items():
            good = "good" if material == "zipper" else None
            facts = {"material": material, "classes": classes[material], "good_class": good}
            session.add(
                EngineRow(engine_id=recipe.engine_id, name=material, size_bytes=1, added_at=0, **facts)
            )
