"""Takes in what nodes send, and acknowledges it only once it is on the disk.

What is not acknowledged is sent again, so any failure here is safe.
"""

import logging
import time
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import cast

from msgspec import msgpack
from msgspec.structs import replace
from sqlalchemy.exc import OperationalError
from sqlalchemy.orm import Session

from hub.articles.colourways import note_calibration
from hub.calibration.copies import exchange
from hub.floor import commands
from hub.floor.pictures import LOOKS, Pictures
from hub.ingest.directory import Directory
from hub.ingest.errands import engine_piece, frame_piece_taken
from hub.ingest.turns import MESSAGE_COST, Turns
from hub.lines import note_statuses
from hub.office import Office
from hub.store import set_aside
from hub.store.photos import BadPhotoError
from hub.store.records import Intake
from hub.store.runs import holdings
from hub.store.tables.lines import CommandRow
from protocol.calibration import Calibrations, Look
from protocol.limits import MOST_HUB_FRAME_BYTES
from protocol.messages import (
    Batch,
    Calibrated,
    Committed,
    Deferred,
    Enquiry,
    Hello,
    Holdings,
    Photo,
    Picture,
    Status,
    ToHub,
)
from protocol.sockets import Listener, Received
from protocol.transfers import Fetch, FramePiece, PieceTaken

log = logging.getLogger(__name__)

# After a commit, messages gather for this long. That shares its cost, and gives other writers their turn.
GATHER_S = 0.05
LONGEST_DRAIN_S = 0.5
# In one commit, counted in records. The backlog's share is what it can add to a live result's wait.
MOST_LIVE_COST = 50_000
MOST_BACKLOG_COST = 2_000
# The share shrinks, to one batch at least, while commits take longer than this.
SLOW_COMMIT_S = 0.15
PHOTO_THREADS = 4
MOST_PHOTOS_IN_HAND = 64
# How soon a new, replaced or revoked key, or a new recipe, takes effect.
KEYS_KEPT_S = 1.0


class Ingest:
    def __init__(self, office: Office, address: str, keys_kept_s: float = KEYS_KEPT_S) -> None:
        self._office = office
        self._directory = Directory(office, keys_kept_s)
        self._listener = Listener[ToHub].bind(
            address, ToHub, office.keys, self._directory.sender_with, MOST_HUB_FRAME_BYTES
        )
        self.address = self._listener.address
        self._live, self._backlog, self._photos = Turns(), Turns(), Turns()
        self._backlog_share: float = MOST_BACKLOG_COST
        # Each photo needs syncs of its own, which verdicts must not wait for.
        self._photo_threads = ThreadPoolExecutor(PHOTO_THREADS, "photos")
        self._photos_in_hand: dict[Future[None], Received[ToHub]] = {}
        self._pictures = Pictures(office.settings)
        self._looks = Pictures(office.settings, LOOKS)
        # By line, the calibration that was last dealt with. A node repeats it in every status.
        self._calibrated: dict[int, Calibrated] = {}
        # How far this start has got in reading them again. None once it is through.
        self._set_aside_read: set_aside.Key | None = set_aside.BEFORE_ALL
        self._fault: str | None = None
        self._photo_fault: str | None = None

    def step(self, timeout_s: float) -> None:
        """Gathers messages, then commits and answers those whose turn it is."""
        if self._set_aside_read:
            self._read_set_aside(self._set_aside_read)
        self._gather(timeout_s)
        now_s = time.monotonic()
        room = MOST_PHOTOS_IN_HAND - len(self._photos_in_hand)
        for received in self._photos.take(room * MESSAGE_COST, now_s):
            sha256 = cast(Photo, received.message).sha256
            self._photos_in_hand[
                self._photo_threads.submit(self._office.photos.store, sha256, received.payload)
            ] = received
        turn = [*self._live.take(MOST_LIVE_COST, now_s), *self._backlog.take(self._backlog_share, now_s)]
        self._answer_questions(turn)
        refused_photos = self._collect_photos(turn)
        group = [each for each in turn if isinstance(each.message, Batch | Photo | Status)]
        if group:
            self._commit(group, refused_photos)
            factor = 0.5 if time.monotonic() - now_s > SLOW_COMMIT_S else 1.5
            self._backlog_share = min(max(self._backlog_share * factor, MESSAGE_COST), MOST_BACKLOG_COST)

    def close(self) -> None:
        self._photo_threads.shutdown(cancel_futures=True)
        self._listener.close()

    def _read_set_aside(self, after: set_aside.Key) -> None:
        try:
            with self._office.database.reading() as session:
                keys = set_aside.portion_after(session, after)
            if keys:
                with self._office.database.writing() as session:
                    set_aside.read_again(session, keys)
            self._set_aside_read = keys[-1] if keys else None
        except OperationalError as error:
            self._note_fault(error)

    def _gather(self, timeout_s: float) -> None:
        is_busy = self._live or self._backlog or self._photos or self._photos_in_hand
        until_s = time.monotonic() + (GATHER_S if is_busy else timeout_s)
        # It then takes all that has come, lest a live result sit out several commits in the socket.
        while (now_s := time.monotonic()) < until_s + LONGEST_DRAIN_S:
            if (received := self._listener.receive(until_s - now_s)) is None:
                if now_s >= until_s:
                    return
                continue
            until_s = min(until_s, time.monotonic() + GATHER_S)
            if not self._turns_for(received.message).add(received):
                self._listener.hang_up(received, "did not wait for its answers")

    def _turns_for(self, message: ToHub) -> Turns:
        if isinstance(message, Photo):
            return self._photos
        can_wait = isinstance(message, Fetch | FramePiece) or (isinstance(message, Batch) and message.backlog)
        return self._backlog if can_wait else self._live

    def _answer_questions(self, turn: Sequence[Received[ToHub]]) -> None:
        """These wait for no commit, so they are answered even with the disk full."""
        unanswered = self._unanswered_commands() if turn else ()
        for received in turn:
            member = self._directory.members.get(received.sender)
            match received.message:
                case Enquiry() if member is None:
                    self._listener.reply(received, self._directory.enrolled)
                case Status() as status if member:
                    own = commands.as_sent(unanswered, member.node.id, status, self._office.signer)
                    self._listener.reply(received, replace(member.wanted, commands=own))
                case Picture(jpeg) if member and member.wanted.watched:
                    self._pictures.store(member.node.line_id, jpeg)
                case Look() as look if member:
                    if camera_id := member.wanted.aimed_cameras.get(look.camera):
                        self._looks.store(camera_id, msgpack.encode(look))
                    self._listener.reply(received, PieceTaken())
                case Calibrations() as offered if member:
                    self._listener.reply(received, exchange(self._office, member.node, offered))
                case Fetch() as fetch:
                    self._listener.reply(received, engine_piece(self._office, fetch))
                case FramePiece() as piece if member:
                    self._listener.reply(received, frame_piece_taken(self._office, member, piece))
                case Hello(streams) if member:
                    try:
                        with self._office.database.reading() as session:
                            self._listener.reply(received, Holdings(holdings(session, member.node, streams)))
                    except OperationalError as error:
                        self._note_fault(error)

    def _unanswered_commands(self) -> Sequence[CommandRow]:
        try:
            with self._office.database.reading() as session:
                return commands.unanswered(session)
        except OperationalError as error:
            self._note_fault(error)
            return ()

    def _collect_photos(self, turn: list[Received[ToHub]]) -> dict[int, str]:
        """Adds those that are on the disk or never will be. Returns why, for the latter, by their `id`."""
        refusals = {}
        for storing in [each for each in self._photos_in_hand if each.done()]:
            received = self._photos_in_hand.pop(storing)
            try:
                storing.result()
            except BadPhotoError as error:
                log.warning("Refused a photo from %s: %s", received.sender, error)
                refusals[id(received)] = str(error)
            except OSError as error:
                if self._photo_fault != error.strerror:
                    log.error("Cannot store photos, so nodes keep them for now: %s", error.strerror)
                self._photo_fault = error.strerror
                self._defer([received], f"photos: {error.strerror}")
                continue
            turn.append(received)
        return refusals

    def _commit(self, group: Sequence[Received[ToHub]], refused_photos: dict[int, str]) -> None:
        try:
            try:
                with self._office.database.writing() as session:
                    answers = self._store(session, group, refused_photos, one_by_one=False)
            except OperationalError:
                raise
            except Exception:
                log.exception("A record passed the checks but cannot be stored. Looking for it")
                with self._office.database.writing() as session:
                    answers = self._store(session, group, refused_photos, one_by_one=True)
        except OperationalError as error:
            self._defer(group, self._note_fault(error))
        else:
            self._fault = None
            for received, answer in answers:
                self._listener.reply(received, answer)

    def _store(
        self,
        session: Session,
        group: Sequence[Received[ToHub]],
        refused_photos: dict[int, str],
        *,
        one_by_one: bool,
    ) -> list[tuple[Received[ToHub], Committed]]:
        members = self._directory.members
        sent = [(members[each.sender].node, each) for each in group if each.sender in members]
        statuses = {node: each.message for node, each in sent if isinstance(each.message, Status)}
        by_node_id = {node.id: status for node, status in statuses.items()}
        note_statuses(session, by_node_id)
        parcels = [
            (node, each.message, each) for node, each in sent if isinstance(each.message, Batch | Photo)
        ]
        intake = Intake(session, [message for _, message, _ in parcels], one_by_one=one_by_one)
        answers = []
        for node, message, received in parcels:
            if isinstance(message, Batch):
                refusals = intake.add_batch(node, message)
            else:
                intake.add_photo(node, message)
                refusal = refused_photos.get(id(received))
                refusals = {message.sequence: refusal} if refusal else {}
            answers.append((received, Committed(message.stream, message.sequences, refusals)))
        intake.finish()
        commands.settle(session, by_node_id)
        for node, status in statuses.items():
            new = status.calibrated
            if (
                new
                and self._calibrated.get(node.line_id) != new
                and note_calibration(session, node.line_id, new)
            ):
                self._calibrated[node.line_id] = new
        return answers

    def _defer(self, group: Sequence[Received[ToHub]], reason: str) -> None:
        for received in group:
            if isinstance(message := received.message, Batch | Photo):
                self._listener.reply(received, Deferred(message.stream, message.sequences, reason))

    def _note_fault(self, error: OperationalError) -> str:
        fault = str(error.orig).partition("\n")[0]
        if fault != self._fault:
            log.error("Cannot use the database, so nodes keep their records for now: %s", fault)
        self._fault = fault
        return fault
