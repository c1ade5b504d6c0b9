from contextlib import closing

import pytest

from node import outbox as outbox_module
from node.outbox import MOST_BATCH_ENTRIES, Outbox
from protocol.errors import InputError
from protocol.messages import Holdings
from protocol.records import Segment

QUOTA_BYTES = 500_000


@pytest.fixture
def outbox(tmp_path):
    with closing(Outbox(tmp_path / "outbox.sqlite", QUOTA_BYTES)) as outbox:
        yield outbox


def write(outbox, count, photos=None):
    for index in range(count):
        outbox.write(Segment("top", 1, index, index + 1, None), photos or {})


def deliver_all(outbox):
    delivered = []
    while batch := outbox.next_batch():
        delivered.append([entry.sequence for entry in batch.entries])
        outbox.mark_delivered(batch.stream, delivered[-1])
    return delivered


def test_the_newest_entries_go_first(outbox):
    write(outbox, MOST_BATCH_ENTRIES + 2)
    assert deliver_all(outbox) == [list(range(3, MOST_BATCH_ENTRIES + 3)), [1, 2]]


def test_what_a_restored_hub_lacks_is_sent_again(outbox):
    write(outbox, 6)
    deliver_all(outbox)
    outbox.reconcile(Holdings({outbox.streams()[0]: [(2, 3), (5, 5)]}))
    assert deliver_all(outbox) == [[1, 4, 6]]


def test_a_restart_keeps_the_entries_and_starts_a_later_epoch_even_in_1970(outbox, tmp_path, monkeypatch):
    write(outbox, 3, {"hash": b"jpeg"})
    epoch = outbox.new_epoch()
    outbox.close()
    monkeypatch.setattr(outbox_module.time, "time", lambda: 0.0)
    with closing(Outbox(tmp_path / "outbox.sqlite", QUOTA_BYTES)) as reopened:
        write(reopened, 1)
        assert reopened.new_epoch() > epoch
        assert deliver_all(reopened) == [[1], [1, 2, 3]]
        assert reopened.next_photos(5) == {"hash": b"jpeg"}


def test_the_quota_takes_only_what_the_hub_has(outbox, tmp_path):
    for index in range(40):
        write(outbox, 1, {f"stored-{index}": bytes(50_000)})
        outbox.mark_photos_delivered([f"stored-{index}"])
    write(outbox, 1, {f"waiting-{index}": bytes(50_000) for index in range(12)})
    assert len(outbox.next_photos(100)) == 12
    assert deliver_all(outbox) == [list(range(1, 42))]
    outbox.close()
    assert (tmp_path / "outbox.sqlite").stat().st_size < 3 * QUOTA_BYTES


def test_a_second_node_cannot_share_the_folder(outbox, tmp_path):
    with pytest.raises(InputError, match="another node"):
        Outbox(tmp_path / "outbox.sqlite", QUOTA_BYTES)
