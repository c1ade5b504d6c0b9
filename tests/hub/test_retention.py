import shutil

import pytest
from msgspec.structs import replace

from hub.office import Office
from hub.retention import DAY_S, Retention, retention_state
from tests.hub.deciding import review_the_newest_roll
from tests.hub.playing import a_photo, report, roll_summaries
from tests.protocol.roll.made import ended, segment, sighting, started

PHOTO_BYTES = len(a_photo(100)[1])


class Keeper:
    """Photos go by their shade of grey, and the hub's running time is ours to move."""

    def __init__(self, office, **settings):
        self.office = Office(
            replace(office.settings, **settings), office.database, office.photos, office.signer
        )
        self.now_s = 0.0
        self.retention = Retention(self.office, lambda: self.now_s)

    def add(self, *greys):
        for grey in greys:
            self.office.photos.store(*a_photo(grey))
            self.run_for(1)

    def run_for(self, duration_s):
        self.now_s += duration_s
        for _ in range(2):
            self.retention.run_round()

    def kept(self):
        return [grey for grey in range(100, 110) if self.office.photos.read(a_photo(grey)[0])]

    def state(self):
        with self.office.database.reading() as session:
            return retention_state(session)


@pytest.fixture(autouse=True)
def _whole_rounds(monkeypatch):
    monkeypatch.setattr("hub.retention.LONGEST_WORK_S", float("inf"))
    monkeypatch.setattr("hub.retention.PHOTOS_PER_TRANSACTION", 2)


def label(office, grey):
    seen = sighting(grey + 1, photo_sha256=a_photo(grey)[0])
    report(office, started(grey, "labelled"), segment(grey, grey + 2, seen), ended(grey + 2, "labelled"))
    review_the_newest_roll(office)


def test_old_photos_go_but_verdicts_and_labelled_photos_stay(office):
    report(office, started(), segment(0, 10, sighting(1, photo_sha256=a_photo(100)[0])), ended(10))
    keeper = Keeper(office, keep_photos_days=30)
    keeper.add(100, 101, 102, 103)
    label(office, 101)
    before = roll_summaries(office)
    keeper.run_for(29 * DAY_S)
    keeper.add(104)
    assert keeper.kept() == [100, 101, 102, 103, 104]
    keeper.run_for(2 * DAY_S)
    assert keeper.kept() == [101, 104]
    assert roll_summaries(office) == before


def test_age_adds_up_over_restarts(office):
    Keeper(office).add(100)
    for kept in ([100], []):
        keeper = Keeper(office, keep_photos_days=30)
        keeper.run_for(20 * DAY_S)
        assert keeper.kept() == kept


def test_a_quota_warns_once_before_it_drops_the_oldest(office, caplog):
    keeper = Keeper(office, photo_quota_gb=4.5 * PHOTO_BYTES / 1e9, keep_free_gb=0)
    keeper.add(100, 101, 102)
    assert keeper.state().warning is None
    keeper.add(103)
    assert ("of their quota" in keeper.state().warning, len(keeper.kept())) == (True, 4)
    label(office, 100)
    keeper.add(104, 105)
    assert keeper.kept() == [100, 103, 104, 105]
    assert caplog.text.count("of their quota") == 1


def test_a_disk_that_fills_costs_just_enough_photos(office, monkeypatch):
    def usage(folder):
        taken_bytes = sum(path.stat().st_size for path in folder.glob("photos/*/*"))
        return real._replace(free=int(1e9 + 2.5 * PHOTO_BYTES - taken_bytes))

    keeper, real = Keeper(office), shutil.disk_usage(office.settings.folder)
    keeper.add(100, 101, 102, 103, 104)
    monkeypatch.setattr("hub.retention.shutil.disk_usage", usage)
    keeper.run_for(1)
    assert (keeper.kept(), "GB free" in keeper.state().warning) == ([103, 104], True)


def test_the_count_heals_when_photos_are_removed_by_hand(office):
    keeper = Keeper(office)
    keeper.add(100, 101)
    shutil.rmtree(office.photos.path(a_photo(100)[0]).parent)
    keeper.run_for(1)
    assert (keeper.state().photo_count, keeper.state().photo_bytes) == (1, len(a_photo(101)[1]))
