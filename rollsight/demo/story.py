"""What the demo's mill has been doing: its articles, rolls, lots, reviews, sign-offs and a shipment."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from sqlalchemy import select
from sqlalchemy.orm import Session

from hub.articles.colourways import note_calibration
from hub.articles.importing import Listed, import_articles
from hub.office import Office
from hub.review import shipments
from hub.review.codes import add_starter_codes
from hub.review.inspections import edit_details
from hub.review.profiles import save_profile
from hub.review.reviewing import review_flaws
from hub.review.signing import sign_off
from hub.review.view import view_of
from hub.store.figures import refresh_figures
from hub.store.tables.rolls import RollRow
from node.pieces.simulated import SimulatedPieces
from node.sources.simulated import Simulation
from protocol.messages import Calibrated
from protocol.recipe import Dye
from protocol.records import Ticket
from rollsight.demo.history import Chronicler, Plan
from rollsight.demo.mill import Line
from rollsight.demo.past_lots import run_lots

# No user's name may hold a bracket.
WHO = "(simulated)"
DAYS = 21
# Newer rolls wait for the visitor to review them.
SIGNED_BEFORE_DAYS = 4
ROLLER_LOOM = "L-07"
TONES = {"Ecru": 1.0, "White": 1.06, "Sand": 0.95}
SHIPPED_ROLLS = 6

CATALOGUE = [
    Listed("Poplin", "", [*TONES, "Sky"], "Plain weave shirting, simulated"),
    Listed("Drill", "", [*TONES, "Olive"], "Workwear twill, simulated"),
    Listed("Oxford", "", ["White", "Blue", "Pink"], "Basket weave, still to be learned"),
    Listed("Single jersey", "", ["Black", "Heather", "Navy"], "Knit, still to be learned"),
]


def tell(office: Office, lines: Sequence[Line]) -> None:
    """For each line that is simulated."""
    with office.database.writing() as session:
        import_articles(session, WHO, CATALOGUE)
        add_starter_codes(session, WHO, "weaving")
    for line in lines:
        if isinstance(line.camera.source, Simulation):
            _run_rolls(office, line, line.camera.source)
        elif isinstance(line.camera.source, SimulatedPieces):
            run_lots(office, line, line.camera.source)
    with office.database.writing() as session:
        save_profile(
            session, WHO, "Strict buyer", {"roll_limit_per_100_yd2": 28, "every_hole_scores_4": True}
        )
        usual = {"roll_limit_per_100_yd2": 40, "shipment_limit_per_100_yd2": 28}
        shipment = shipments.save_shipment(session, WHO, "S-101", "A simulated buyer")
        shipments.take_rules(session, WHO, shipment, save_profile(session, WHO, "Usual buyer", usual))
        passed = select(RollRow.number).filter_by(verdict="pass").where(RollRow.signed_at.is_not(None))
        numbers = session.scalars(passed.order_by(RollRow.number.desc()).limit(SHIPPED_ROLLS))
        shipments.add_rolls(session, WHO, shipment, [number for number in numbers if number])


def _run_rolls(office: Office, line: Line, simulation: Simulation) -> None:
    chronicler = Chronicler(office, line, simulation)
    spec = line.engine.manifest.screener
    assert spec is not None
    seen = set()
    for plan in _plans(line.article[0], simulation.seed):
        uuid = chronicler.write(plan)
        with office.database.reading() as session:
            roll_id = session.scalars(select(RollRow.id).filter_by(uuid=uuid)).one()
        refresh_figures(office.database, roll_id)
        with office.database.writing() as session:
            roll = session.get_one(RollRow, roll_id)
            note_calibration(
                session, roll.line_id, Calibrated(uuid, Dye(chronicler.level * plan.tone, spec.look.grain))
            )
            edit_details(
                session, WHO, roll, {"stage": "after mending" if plan.number in seen else "finished"}
            )
            if plan.days_ago > SIGNED_BEFORE_DAYS and not plan.has_dark_stretch:
                _review_and_sign(session, roll)
        seen.add(plan.number)


def _plans(prefix: str, seed: int) -> Iterator[Plan]:
    rng = np.random.default_rng(seed)
    for index in range(DAYS):
        colourway = list(TONES)[index // 3 % len(TONES)]
        loom = ("L-03", ROLLER_LOOM, "L-12")[index % 3]
        plan = Plan(
            f"{prefix}-{1001 + index}",
            Ticket(colourway, f"PO-{410 + seed * 10 + index // 7}", f"D{20 + index // 3}", loom),
            days_ago=DAYS - index - rng.uniform(0.1, 0.9),
            length_m=int(rng.integers(80, 120)),
            flaws=int(rng.integers(5, 16)),
            tone=TONES[colourway],
            has_roller_marks=loom == ROLLER_LOOM and index > DAYS - 10,
            has_dark_stretch=index == DAYS - 3,
        )
        if index == DAYS // 3:
            # It fails, is mended, and is inspected again.
            yield replace(plan, flaws=48)
            plan = replace(plan, days_ago=plan.days_ago - 0.08)
        yield plan


def _review_and_sign(session: Session, roll: RollRow) -> None:
    weakest, *others = sorted(view_of(session, roll).defects, key=lambda flaw: flaw.score)
    review_flaws(session, WHO, roll, "dismiss", [weakest.id])
    review_flaws(session, WHO, roll, "confirm", [flaw.id for flaw in others])
    sign_off(session, WHO, roll)
