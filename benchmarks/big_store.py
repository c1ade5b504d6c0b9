"""A hub's store with years of rolls in it, made in minutes.

A few rolls go in as a node sends them. The rest are copies of those, made in SQL. Every copy has its row
and its defects, but only the newest have findings, so only those can be opened.
"""

import hashlib
import io
import random
import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import count

import msgspec
from sqlalchemy import insert, select, update
from sqlalchemy.orm import Session

from benchmarks.big_past import add_past
from benchmarks.trends import count_stored_rolls
from engines.data.web import GeneratedWeb
from hub.changes import TERMINAL
from hub.engine_store import add_engine
from hub.office import Office
from hub.review import codes, profiles, shipments
from hub.review.audits import audit_roll
from hub.review.view import view_of
from hub.roles import Role
from hub.store.figures import refresh_figures, store_figures
from hub.store.records import store_batch
from hub.store.tables.lines import NodeRow
from hub.store.tables.reviews import ReviewRow
from hub.store.tables.rolls import ClassTotalRow, DefectRow, FindingsRow, RollRow
from node.photos import as_jpeg, photo_box
from node.sources.simulated import Simulation
from protocol.geometry import UM_PER_M, UM_PER_MM, PixelBox, Placement
from protocol.keys import KeyPair
from protocol.messages import Batch, Entry
from protocol.recipe import Recipe
from protocol.records import Record, RollEnded, RollStarted, Segment, Sighting
from protocol.roll.audit import ALONG_TOLERANCE_UM
from protocol.roll.review import Review
from rollsight.demo.show import learn_article

LOGIN = {"name": "bench", "password": "a password for the benchmark"}
LONG_ROLL_ID = 1
USUAL_ROLL_ID = 2
# Their articles, which get the same ids.
LONG_ARTICLE, USUAL_ARTICLE = "Denim 400", "Twill 240"
LINES = 8
ORIGINALS = 16
USUAL_ROLL_M, DEFECTS_A_ROLL = 200, 100
LONG_ROLL_DEFECTS_PER_M = 2.5
ROLLS_A_DAY = 100
OPENABLE_SHARE = 0.02
SHIPMENTS = 20
SEGMENT_UM = 200 * UM_PER_MM
CAMERAS = ("left", "middle", "right")
WIDTH_UM = 1_600 * UM_PER_MM
MM_PER_PX = 0.5
FRAME_PX = 512


@dataclass(frozen=True)
class _Pictured:
    flaw_class: str
    box: PixelBox
    photo_sha256: str
    photo_box: PixelBox


def fill(office: Office, rolls: int, long_roll_m: int, seed: int) -> None:
    rng = random.Random(seed)
    office.add_user(LOGIN["name"], LOGIN["password"], Role.ADMIN)
    pictured = list(_pictured_flaws(office))
    for line in range(1, LINES + 1):
        office.enrol(f"node-{line}", f"Line {line}", KeyPair.generate().public)
    learn_article(Simulation(seed=3, weave="twill"), MM_PER_PX).write(file := io.BytesIO())
    engine_id = add_engine(office, TERMINAL, io.BytesIO(file.getvalue()), USUAL_ARTICLE).engine_id
    office.set_recipe("Line 1", LONG_ARTICLE, engine_id)
    for line in range(1, LINES + 1):
        office.set_recipe(f"Line {line}", USUAL_ARTICLE, engine_id)
    long, usual = (Recipe(article, 1, engine_id) for article in (LONG_ARTICLE, USUAL_ARTICLE))
    defects = round(LONG_ROLL_DEFECTS_PER_M * long_roll_m)
    _send(office, 1, _records(rng, pictured, long, 1, long_roll_m, defects))
    for roll_id in range(2, ORIGINALS + 2):
        # From well under the limit to over it.
        defects = DEFECTS_A_ROLL + 4 * (roll_id - 2) - 2 * (ORIGINALS - 2)
        _send(office, roll_id, _records(rng, pictured, usual, roll_id, USUAL_ROLL_M, defects))
    with office.database.writing() as session:
        _copy(session, rng, rolls)
        count_stored_rolls(session)
    with office.database.writing() as session:
        _decide(session, rng, round(OPENABLE_SHARE * rolls))
        add_past(session, CAMERAS)
    for roll_id in range(rolls + 1, rolls + 1 + LINES):
        *still_running, _ = _records(rng, pictured, usual, roll_id, USUAL_ROLL_M, DEFECTS_A_ROLL)
        _send(office, roll_id, still_running)


def _pictured_flaws(office: Office) -> Iterator[_Pictured]:
    web = GeneratedWeb(3, "twill", FRAME_PX, FRAME_PX, flaws_per_frame=1, flaw_strength=1.5)
    for index in range(60):
        frame, planted = web.frame(index)
        for flaw in planted:
            shown = photo_box(frame.shape, flaw.box)
            jpeg = as_jpeg(frame[shown.y0 : shown.y1, shown.x0 : shown.x1])
            sha256 = hashlib.sha256(jpeg).hexdigest()
            office.photos.store(sha256, jpeg)
            yield _Pictured(flaw.flaw_class, flaw.box, sha256, shown)


def _records(
    rng: random.Random,
    pictured: Sequence[_Pictured],
    recipe: Recipe,
    roll_id: int,
    length_m: int,
    defects: int,
) -> Iterator[Record]:
    """Each defect has a segment to itself, and stage 2 rejected as many regions again."""
    steps = length_m * UM_PER_M // SEGMENT_UM
    places = [(step, camera) for step in range(steps - 2) for camera in range(len(CAMERAS))]
    flagged = {place: index < defects for index, place in enumerate(rng.sample(places, 2 * defects))}
    yield RollStarted(str(roll_id), f"R-{roll_id}", roll_id, 0, CAMERAS, recipe, simulated=True)
    width_um, shade = float(WIDTH_UM), 128.0
    for step in range(steps):
        from_um = step * SEGMENT_UM
        width_um += rng.gauss(0, 300) + (WIDTH_UM - width_um) / 200
        shade += rng.gauss(0, 0.1) + (128 - shade) / 500
        reason = "the picture is dark" if steps // 3 <= step < steps // 3 + 3 else None
        for camera, name in enumerate(CAMERAS):
            sightings: tuple[Sighting, ...] = ()
            if (counts := flagged.get((step, camera))) is not None:
                flaw = rng.choice(pictured)
                across_um = camera * WIDTH_UM // len(CAMERAS) + rng.randrange(260 * UM_PER_MM)
                place = Placement(from_um, across_um, MM_PER_PX).on_web(flaw.box)
                seen = (flaw.flaw_class, rng.uniform(1, 9), f"{name} {step}", flaw.box, place, counts)
                sightings = (Sighting(*seen, flaw.photo_sha256, flaw.photo_box),)
            edges_um = (camera * WIDTH_UM // len(CAMERAS), (camera + 1) * round(width_um) // len(CAMERAS))
            stretch = (name, roll_id, from_um, from_um + SEGMENT_UM, reason)
            yield Segment(*stretch, *edges_um, shade + camera, "engine", sightings)
    yield RollEnded(str(roll_id), roll_id, steps * SEGMENT_UM)


def _send(office: Office, roll_id: int, records: Iterable[Record]) -> None:
    packed = (msgspec.Raw(msgspec.msgpack.encode(record)) for record in records)
    entries = tuple(Entry(sequence, 0.0, record) for sequence, record in zip(count(), packed))
    with office.database.writing() as session:
        node = session.scalars(select(NodeRow).filter_by(name=f"node-{roll_id % LINES + 1}")).one()
        store_batch(session, node, Batch(str(roll_id), 0.0, entries))
    refresh_figures(office.database, roll_id)


def _copy(session: Session, rng: random.Random, rolls: int) -> None:
    originals = session.scalars(select(RollRow).where(RollRow.id != LONG_ROLL_ID)).all()
    first_id, now, openable = ORIGINALS + 2, time.time(), round(OPENABLE_SHARE * rolls)
    rows = []
    for roll_id in range(first_id, rolls + 1):
        original = rng.choice(originals)
        age = rolls + 1 - roll_id
        details = {
            "number": f"R-{roll_id}",
            "article": f"{rng.choice(('Twill', 'Poplin', 'Sateen', 'Jersey'))} {rng.randrange(100, 175)}",
            "colourway": rng.choice(("Navy", "Écru", "Olive", "Black")),
            "order_number": f"PO-{roll_id // 40}",
            "lot": f"L{roll_id // 12}",
            "loom": f"Loom {rng.randrange(1, 120)}",
            "stage": rng.choice(("greige", "finished")),
        }
        started_at = now - age * 86_400 / ROLLS_A_DAY
        row = {column.name: getattr(original, column.name) for column in RollRow.__table__.columns} | details
        row |= {"id": roll_id, "uuid": f"copy {roll_id}", "started_at": started_at}
        # Before every original on the odometer. `start_um` is free to say what it is a copy of.
        row |= {"start_epoch": -age, "until_epoch": -age, "start_um": original.id}
        row["search_text"] = "\n".join(details.values()).casefold()
        if age > openable:
            row |= {"signed_at": started_at + 3_600, "signed_by": TERMINAL, "at_stake": False}
        rows.append(row)
    session.connection().execute(insert(RollRow), rows)
    for table, from_id in ((DefectRow, 0), (ClassTotalRow, 0), (FindingsRow, rolls + 1 - openable)):
        _, *others = table.__table__.columns
        copies = select(RollRow.id, *others).join(table, table.roll_id == RollRow.start_um)
        copies = copies.where(RollRow.id >= max(first_id, from_id)).order_by(RollRow.id)
        session.execute(insert(table).from_select(list(table.__table__.columns), copies))


def _decide(session: Session, rng: random.Random, shipped: int) -> None:
    """Profiles, shipments, and on the long roll an audit and a review of every fifth flaw."""
    codes.add_starter_codes(session, TERMINAL, "weaving")
    strict = {"units": "imperial", "roll_limit_per_100_yd2": 28, "shipment_limit_per_100_yd2": 20}
    buyer = profiles.save_profile(session, TERMINAL, "Shirting", strict | {"selvedge_margin": "1in"})
    profiles.save_profile(session, TERMINAL, "Workwear", {"roll_limit_per_100_m2": 90})

    newest = select(RollRow).order_by(RollRow.id.desc()).limit(shipped)
    numbers = [roll.number or "" for roll in session.scalars(newest.where(RollRow.start_epoch < 0))]
    for index in range(SHIPMENTS):
        shipment = shipments.save_shipment(session, TERMINAL, f"S-{index + 1}", "A buyer")
        shipments.take_rules(session, TERMINAL, shipment, buyer)
        shipments.add_rolls(session, TERMINAL, shipment, numbers[index::SHIPMENTS])
    for original in session.scalars(select(RollRow).where(RollRow.start_epoch > LONG_ROLL_ID)).all():
        grade = replace(view_of(session, original).under(shipment.profile).grade, awards=())
        copies = update(RollRow).where(RollRow.number.in_(numbers), RollRow.start_um == original.id)
        session.execute(copies.values(shipment_grade=grade, stale_since=None))

    roll = session.get_one(RollRow, LONG_ROLL_ID)
    flaws = view_of(session, roll).defects
    for flaw in rng.sample(flaws, len(flaws) // 5):
        review = Review("confirm", flaw.sighting_ids)
        session.add(ReviewRow(roll_id=roll.id, at=time.time(), who=TERMINAL, review=review, flaw_count=1))
    store_figures(session, roll)
    listed = "".join(
        f"{flaw.flaw_class},{flaw.place.along_um / UM_PER_M:.1f},{flaw.extent_um // UM_PER_MM}\n"
        for flaw in flaws[::2]
    )
    content = f"class,along_m,length_mm\n{listed}".encode()
    session.add(audit_roll(session, TERMINAL, roll, "inspector.csv", content, ALONG_TOLERANCE_UM))
