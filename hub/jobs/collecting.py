"""Takes a few whole frames from each roll that runs, as samples of its article's cloth.

They are taken as they come. Choosing those with nothing in doubt would hide the very tail that thresholds
are fitted to, and all of a cloth that has drifted. Training leaves out those with a flaw.
"""

import logging
import time

from sqlalchemy import select
from sqlalchemy.orm import Session

from engines.vision.images import list_images
from hub.floor.samples import ask_for_frames, discard, folder_of, is_whole
from hub.jobs.pictures import add_clean_frames
from hub.office import Office
from hub.store.rolls import STARTED_ROLLS
from hub.store.tables.articles import SampleRow
from hub.store.tables.base import FAR
from hub.store.tables.files import EngineRow
from hub.store.tables.jobs import SampledRollRow
from hub.store.tables.rolls import RollRow
from protocol.errors import InputError

log = logging.getLogger(__name__)

PIXELS_OF_A_ROLL = 4_000_000
# A node works on one request at a time, and a person may be waiting with another.
LONGEST_WAIT_S = 120


def collect_frames(office: Office) -> None:
    with office.database.reading() as session:
        asked = session.execute(
            select(SampledRollRow, SampleRow, RollRow)
            .join(SampleRow, SampleRow.id == SampledRollRow.sample_id)
            .join(RollRow, RollRow.id == SampledRollRow.roll_id)
        ).all()
        unasked = _unasked(session)
    for _, sample, roll in asked:
        # Frames that come after the roll's end are of another roll, perhaps of another article.
        if not roll.is_open:
            _give_up(office, roll, sample)
        elif is_whole(sample) or abs(time.time() - sample.asked_at) > LONGEST_WAIT_S:
            _keep(office, roll, sample)
            _give_up(office, roll, sample)
    for roll in unasked:
        with office.database.writing() as session:
            try:
                sample_id = ask_for_frames(session, roll.line, PIXELS_OF_A_ROLL, clean_only=False).id
            except InputError:
                # Its line has no node any more.
                sample_id = None
            session.add(SampledRollRow(roll_id=roll.id, sample_id=sample_id))


def _unasked(session: Session) -> list[RollRow]:
    """Running rolls, whose engine the hub has and so could retrain."""
    running = STARTED_ROLLS.filter_by(until_epoch=FAR).where(RollRow.length_um > RollRow.uninspected_um)
    rolls = session.scalars(running.where(RollRow.id.not_in(select(SampledRollRow.roll_id)))).all()
    engine_ids = set(session.scalars(select(EngineRow.engine_id))) if rolls else set()
    return [roll for roll in rolls if roll.started and roll.started.recipe.engine_id in engine_ids]


def _keep(office: Office, roll: RollRow, sample: SampleRow) -> None:
    if not sample.frames_had:
        return
    try:
        paths = list_images(folder_of(office, sample.id))
        files = [(f"frame {path.stem} of roll {roll.number}", path.read_bytes()) for path in paths]
        add_clean_frames(office, roll.article, roll.number or "", files, sample.mm_per_px, keep=False)
    except InputError as error:
        log.warning("Cannot keep frames of roll %s: %s", roll.number, error)


def _give_up(office: Office, roll: RollRow, sample: SampleRow) -> None:
    discard(office, sample.id)
    with office.database.writing() as session:
        session.get_one(SampledRollRow, roll.id).sample_id = None
