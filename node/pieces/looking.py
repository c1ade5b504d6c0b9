"""One piece from its picture to its judgement: stage 1 in the pool, the rest once a worker has answered."""

import logging
from concurrent.futures import Future
from dataclasses import dataclass

from msgspec.structs import replace

from engines.arrays import Image
from engines.pieces.judge import Judged, Looked, PieceJudge
from engines.vision.images import ImageError
from node.dispatch import Dispatcher
from node.screening import NO_ENGINE, Setup
from node.sources.frame import Frame, printable, unreadable
from protocol.examining import Examined
from protocol.geometry import Lens
from protocol.piece.judgement import Judgement

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Seen:
    """A piece that waits for stage 2."""

    # Why it cannot count as inspected, whatever stage 2 says.
    fault: str | None
    image: Image | None = None
    looked: tuple[PieceJudge, Looked] | None = None
    answers: tuple[Future[Examined], ...] = ()


def look(frame: Frame, setup: Setup, dispatcher: Dispatcher) -> Seen:
    """Never raises: a piece that cannot be looked at, for whatever cause, is uninspected."""
    image = None
    try:
        image = frame.load()
        if setup.judge is None:
            return Seen(NO_ENGINE, image)
        looked = setup.judge.look(image)
        answers = tuple(dispatcher.ask(setup.recipe.engine_id, crop) for crop in looked.crops)
        return Seen(frame.doubt, image, (setup.judge, looked), answers)
    except ImageError as error:
        return Seen(frame.doubt or unreadable(error))
    except Exception as error:
        return Seen(_failed(error), image)


def conclude(seen: Seen, lens: Lens | None) -> Judged:
    """Never raises either. `lens` is as the piece's own picture has it."""
    if seen.looked is None:
        return Judged(against(Judgement(None), seen.fault))
    (judge, looked), answers = seen.looked, [answer.result() for answer in seen.answers]
    try:
        judged = judge.conclude(looked, [answer.finding for answer in answers])
    except Exception as error:
        return Judged(against(Judgement(None), _failed(error)))
    judgement = judged.judgement
    if judgement.hide and lens:
        judgement = replace(judgement, hide=replace(judgement.hide, lens=lens))
    unanswered = next((f"no answer from stage 2: {each.error}" for each in answers if each.error), None)
    return Judged(against(judgement, seen.fault or unanswered), judged.heat)


def against(judgement: Judgement, reason: str | None) -> Judgement:
    """Uninspected for this reason, if there is one. What was found is kept."""
    return replace(judgement, uninspected_reason=printable(reason)) if reason else judgement


def _failed(error: Exception) -> str:
    log.error("Judging a piece failed: %r", error)
    return f"screening failed: {error!r}"
