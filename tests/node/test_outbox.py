import os
import random
import shutil
import sqlite3
import time
from contextlib import ExitStack, closing

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from node.outbox import Outbox, splitting, unsynced
from node.outbox.dating import clock_of_earlier_run_s
from node.outbox.file import OutboxFile
from node.outbox.rows import Stream
from protocol.errors import InputError
from protocol.limits import MOST_BATCH_ENTRIES, MOST_RECORD_BYTES
from protocol.messages import Committed, Holdings
from protocol.records import Record, Segment
from protocol.roll.spans import Spans
from tests.protocol.roll.made import ended, segment, sighting, started, um
from tests.waiting import eventually

QUOTA_BYTES = 400_000
DAY_S = 86_400


@pytest.fixture
def path(tmp_path):
    return tmp_path / "outbox.sqlite"


@pytest.fixture
def reopen(path):
    with ExitStack() as stack:
        yield lambda at=path, quota=QUOTA_BYTES: stack.enter_context(closing(Outbox(at, quota)))


@pytest.fixture
def outbox(reopen):
    return reopen()


def write(outbox, count, first=0, photo_bytes=0):
    for at in range(first, first + count):
        outbox.write(
            segment(at, at + 1), {"name": os.urandom(photo_bytes)} if photo_bytes else {}, b"%d" % at
        )
    outbox.sync()


def deliver(outbox):
    """As a hub that takes all. Returns the records in the order that they were written."""
    records = {}
    while batch := outbox.next_batch(backlog=False) or outbox.next_batch(backlog=True):
        run = outbox.streams().index(batch.stream)
        for entry in batch.entries:
            assert (run, entry.sequence) not in records
            records[run, entry.sequence] = msgspec.msgpack.decode(entry.record, type=Record)
        outbox.settle(Committed(batch.stream, batch.sequences))
    return [records[place] for place in sorted(records)]


def deliver_photos(outbox):
    delivered = []
    while photos := outbox.next_photos():
        for photo, _ in photos:
            delivered.append(photo.sequence)
            outbox.settle(Committed(photo.stream, photo.sequences))
    return sorted(delivered)


def metres(first, end):
    return [segment(at, at + 1) for at in range(first, end)]


def alarm_with(outbox, words):
    return eventually(lambda: any(words in alarm for alarm in outbox.alarms))


def test_live_results_have_a_lane_of_their_own_and_the_backlog_goes_newest_first(outbox):
    write(outbox, MOST_BATCH_ENTRIES + 2)
    outbox.begin_backlog()
    write(outbox, 1, first=500)
    assert outbox.next_batch(backlog=False).sequences == (MOST_BATCH_ENTRIES + 3,)
    assert outbox.next_batch(backlog=True).sequences == tuple(range(3, MOST_BATCH_ENTRIES + 3))


def test_a_power_cut_forgets_nothing_that_was_offered_to_the_hub(outbox, reopen, path, tmp_path):
    for at in range(20):
        outbox.write(segment(at, at + 1), {}, b"%d" % at)
    offered = eventually(lambda: deliver(outbox))
    (tmp_path / "card").mkdir()
    for file in tmp_path.glob("outbox.sqlite*"):
        shutil.copy(file, tmp_path / "card")
    after = reopen(tmp_path / "card" / path.name)
    after.reconcile(Holdings({name: [] for name in after.streams()}))
    kept = deliver(after)
    assert set(offered) <= set(kept)
    assert after.bookmark() == b"%d" % (len(kept) - 1)


def test_many_writes_share_a_sync(outbox, monkeypatch):
    syncs = []
    append = OutboxFile.append
    monkeypatch.setattr(OutboxFile, "append", lambda *given: syncs.append(1) or append(*given))
    began_s = time.monotonic()
    for record in metres(0, 300):
        outbox.write(record, {})
    eventually(lambda: segment(299, 300) in deliver(outbox))
    assert len(syncs) <= 2 + 2 * (time.monotonic() - began_s)


def test_a_restart_keeps_all_and_starts_a_later_epoch_even_in_1970(outbox, reopen, monkeypatch):
    epoch = outbox.new_epoch()
    write(outbox, 3, photo_bytes=10)
    odometer = outbox.next_batch(backlog=False).odometer
    outbox.close()
    monkeypatch.setattr(time, "time", lambda: 0.0)
    after = reopen()
    assert (after.new_epoch(), after.bookmark()) == (epoch + 1, b"2")
    write(after, 1, first=3)
    assert after.next_batch(backlog=False).odometer == odometer
    assert (deliver(after), deliver_photos(after)) == (metres(0, 4), [1, 2, 3])
    assert after.all_delivered()


@pytest.mark.parametrize(
    ("ended_unix_s", "now_unix_s", "off_s"),
    [
        pytest.param(1.8e9, 1.8e9 + 60 + DAY_S, DAY_S, id="off-for-a-day"),
        pytest.param(1.8e9, 500, 0, id="booted-in-1970"),
        pytest.param(500, 1.8e9, 0, id="set-right-since"),
        pytest.param(1.8e9, 1.8e9 - 3_600, 0, id="stepped-back"),
        pytest.param(1.8e9, 4e9, 0, id="stepped-decades-on"),
    ],
)
def test_an_earlier_run_is_dated_only_by_a_credible_clock(ended_unix_s, now_unix_s, off_s):
    stream = Stream(1, "s", False, "o", lasted_s=100, ended_unix_s=ended_unix_s)
    assert clock_of_earlier_run_s(stream, 60, now_unix_s) == 160 + off_s


def test_the_quota_warns_early_then_drops_the_oldest_photos_and_keeps_every_verdict(outbox, path):
    write(outbox, 24, photo_bytes=10_000)
    alarm_with(outbox, "% of the outbox")
    assert not any("dropped" in alarm for alarm in outbox.alarms)
    write(outbox, 200, first=24, photo_bytes=10_000)
    alarm_with(outbox, "photos were dropped")
    photos = deliver_photos(outbox)
    assert photos == list(range(photos[0], 225))
    assert 10 < len(photos) < 40
    assert deliver(outbox) == metres(0, 224)
    outbox.close()
    assert path.stat().st_size < 1.2 * QUOTA_BYTES


def test_what_the_hub_has_makes_room_first_but_marks_outlive_it(outbox):
    outbox.write(started(), {})
    for round_ in range(6):
        write(outbox, 500, first=500 * round_)
        deliver(outbox)
    write(outbox, 10, first=3000, photo_bytes=10_000)
    assert len(deliver_photos(outbox)) == 10
    outbox.reconcile(Holdings({name: [] for name in outbox.streams()}))
    mark, *segments = deliver(outbox)
    assert (mark, segments) == (started(), metres(3010 - len(segments), 3010))
    assert 500 < len(segments) < 3000
    alarm_with(outbox, "no longer has")


def test_with_no_room_for_verdicts_the_cloth_is_uninspected_and_room_ends_that(outbox, monkeypatch):
    monkeypatch.setattr(unsynced, "MOST_WAITING_BYTES", 50_000)
    for first in range(0, 3000, 100):
        write(outbox, 100, first)
    outbox.write(ended(3000), {})
    assert "what passes now is uninspected" in outbox.trouble
    alarm_with(outbox, "only in memory")
    records = []
    eventually(lambda: records.extend(deliver(outbox)) or outbox.all_delivered())
    write(outbox, 1, first=3000)
    assert (outbox.trouble, deliver(outbox)) == (None, metres(3000, 3001))
    records.remove(ended(3000))
    kept = [each for each in records if each.uninspected_reason is None]
    lost = [each for each in records if each.uninspected_reason == unsynced.NO_ROOM]
    assert sorted(kept, key=lambda each: each.from_um) == metres(0, len(kept))
    assert list(Spans((each.from_um, each.to_um) for each in lost)) == [(um(len(kept)), um(3000))]
    assert len(lost) < 10


def test_a_damaged_segment_is_sent_as_uninspected_and_a_damaged_mark_from_its_copy(outbox, reopen, path):
    for record in (started(), segment(0, 1, sighting(0.5)), segment(1, 2)):
        outbox.write(record, {})
    outbox.close()
    with closing(sqlite3.connect(path)) as database, database:
        for row_id, content in database.execute("SELECT id, content FROM rows LIMIT 2").fetchall():
            flipped = content[:-1] + bytes([content[-1] ^ 1])
            database.execute("UPDATE rows SET content = ? WHERE id = ?", (flipped, row_id))
    after = reopen()
    assert deliver(after) == [started(), segment(0, 1).stand_in(unsynced.DAMAGED), segment(1, 2)]
    alarm_with(after, "found damaged")


@pytest.mark.parametrize("page", [0, 1, 2, 3, 10, 25])
@pytest.mark.parametrize("damaged_bytes", [40, 4096])
def test_a_damaged_file_never_stops_the_node_or_changes_a_result(outbox, reopen, path, page, damaged_bytes):
    write(outbox, 600)
    outbox.close()
    with path.open("r+b") as file:
        file.seek((page + 1) * 4096 - damaged_bytes)
        file.write(random.Random(page).randbytes(damaged_bytes))
    after = reopen()
    write(after, 1, first=600)
    records = []
    eventually(lambda: records.extend(deliver(after)) or after.all_delivered())
    inspected = [each for each in records if each.uninspected_reason is None]
    assert len(set(records)) == len(records)
    assert {segment(600, 601)} <= set(inspected) <= set(metres(0, 601))
    if page >= 10:
        assert len(inspected) > 550
    if len(inspected) < 601:
        alarm_with(after, "found damaged")


def test_a_second_node_cannot_share_the_folder(outbox, path):
    with pytest.raises(InputError, match="another node"):
        Outbox(path, QUOTA_BYTES)


@given(st.lists(st.integers(-2, 12), max_size=40))
def test_the_parts_of_a_segment_abut_and_a_part_that_loses_a_flaw_is_uninspected(places_mm):
    whole = segment(0, 0.01, *(sighting(at / 1000, across) for across, at in enumerate(places_mm)))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(splitting, "MOST_RECORD_BYTES", 1_000)
        parts = splitting.split(whole)
    assert [whole.from_um, *(part.to_um for part in parts)] == [
        *(part.from_um for part in parts),
        whole.to_um,
    ]
    assert all(len(msgspec.msgpack.encode(part)) <= 1_000 for part in parts)
    kept = [each for part in parts for each in part.sightings]
    assert len(set(kept)) == len(kept)
    for lost in set(whole.sightings) - set(kept):
        at_um = min(max(lost.place.along_um, 0), whole.to_um - 1)
        assert next(p for p in parts if p.from_um <= at_um < p.to_um).uninspected_reason


def test_a_flood_of_flaws_goes_whole_in_records_that_fit(reopen):
    outbox = reopen(quota=10**8)
    flood = tuple(sighting(at / 10_000, at % 1000) for at in range(10_000))
    outbox.write(segment(0, 1, *flood), {})
    outbox.sync()
    parts: list[Segment] = deliver(outbox)
    assert tuple(each for part in parts for each in part.sightings) == flood
    assert all(len(msgspec.msgpack.encode(part)) <= MOST_RECORD_BYTES for part in parts)
    assert not any(part.uninspected_reason for part in parts)
