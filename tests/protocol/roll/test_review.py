import pytest

from protocol.geometry import WebBox
from protocol.roll.audit import audit
from protocol.roll.findings import MOST_REJECTED_REGIONS, find
from protocol.roll.joining import Defect
from protocol.roll.points import points_by_unit
from protocol.roll.review import Review, apply_reviews
from protocol.roll.stakes import decisive_flaws
from tests.protocol.roll.made import ended, roll, segment, sighting, started, um


def flaws_in(*segments, length_m=10, **rules):
    return find(started(**rules), ended(length_m), segments).flaws


def test_an_id_outlasts_growth_and_a_late_stretch_that_moves_the_flaw_along_the_roll():
    start, streak = started(), segment(0, 1, sighting(0.5, length_mm=500), epoch=2)
    [early] = find(start, None, [segment(0, 3), streak]).flaws
    later = [segment(0, 3), segment(3, 5), streak, segment(1, 2, sighting(1, length_mm=900), epoch=2)]
    [late] = find(start, None, later).flaws
    assert (early.place.along_um, late.place.along_um) == (um(3.5), um(5.5))
    assert early.id == late.id


def test_dismissing_the_start_of_a_flaw_does_not_hide_what_follows():
    first = segment(0, 1, sighting(0.5, length_mm=500))
    [seen] = flaws_in(first)
    reviews = [Review("rename", seen.sighting_ids, "ladder"), Review("dismiss", seen.sighting_ids)]
    assert not apply_reviews([seen], reviews)[0].stands
    [grown] = apply_reviews(flaws_in(first, segment(1, 9, sighting(1, length_mm=8000))), reviews)
    assert (grown.stands, grown.status, grown.flaw_class) == (True, "unreviewed", "ladder")


@pytest.mark.parametrize(
    ("actions", "status"),
    [
        pytest.param(["dismiss", "confirm"], "confirmed", id="the-last-counts"),
        pytest.param(["dismiss", "rename"], "confirmed", id="naming-confirms"),
        pytest.param(["mend", "rename"], "mended", id="naming-does-not-unmend"),
    ],
)
def test_reviews_apply_in_order(actions, status):
    [flaw] = flaws_in(segment(0, 10, sighting(1)))
    assert (
        apply_reviews([flaw], [Review(action, flaw.sighting_ids) for action in actions])[0].status == status
    )


def test_the_strongest_rejected_regions_are_offered_unless_they_lie_on_a_defect():
    rejected = [sighting(1 + n / 10, score=n, counts=False) for n in range(60)]
    flaws = flaws_in(segment(0, 10, sighting(6.9), *rejected))
    offered = [flaw.score for flaw in flaws if flaw.origin == "rejected"]
    assert offered == list(range(58, 58 - MOST_REJECTED_REGIONS, -1))
    assert sum(flaw.stands for flaw in flaws) == 1


def test_a_short_loss_of_width_survives_on_a_long_roll():
    segments = [segment(n / 10, (n + 1) / 10, edges_mm=(0, 900 if n == 4321 else 1500)) for n in range(8000)]
    edges = find(started(), ended(800), segments).edges
    assert len(edges.right) <= 2000
    assert edges.at(um(432.15)) == (0, um(0.9))


@pytest.mark.parametrize(
    ("seen", "rules", "expected_m"),
    [
        # 10 m by 1.5 m may have 7 points.
        pytest.param([sighting(1), sighting(2, counts=False)], {}, [], id="far-under-the-limit"),
        pytest.param(
            [sighting(1), sighting(2, length_mm=300, score=5), sighting(3, length_mm=300, score=2)],
            {},
            [3],
            id="the-least-sure-of-the-heaviest",
        ),
        pytest.param(
            [sighting(1, length_mm=300), sighting(2, length_mm=200), sighting(5, counts=False)],
            {},
            [5],
            id="a-rejected-region-at-the-limit",
        ),
        pytest.param(
            [sighting(1, length_mm=300), sighting(4, length_mm=2500)],
            {"failing_running_length": "2m", "roll_limit_per_100_m2": 999},
            [4],
            id="a-run-that-fails-outright",
        ),
        pytest.param([sighting(1, length_mm=4000)], {"least_usable_width": "2m"}, [], id="too-narrow-anyway"),
    ],
)
def test_the_flaws_that_could_change_the_verdict(seen, rules, expected_m):
    cloth = segment(0, 10, *seen)
    flaws = sorted(flaws_in(cloth, **rules), key=lambda flaw: flaw.place.along_um)
    decisive = decisive_flaws(flaws, roll(10, cloth, **rules))
    assert [flaw.place.along_um for flaw in decisive] == [um(at_m) for at_m in expected_m]


def test_points_by_the_metre_add_up_to_the_rolls():
    seen = sighting(0.1), sighting(0.5, 900, length_mm=2000), sighting(5.2), sighting(5.6, length_mm=100)
    summary = roll(10, segment(0, 10, *seen))
    by_metre = points_by_unit(summary.defects, summary.grade.awards, summary.length_um, summary.profile)
    assert by_metre == {0: 4, 1: 4, 2: 4, 5: 3}
    assert sum(by_metre.values()) == summary.grade.points


def listed(along_m, across_mm=None, name="Oil Spot"):
    place = WebBox(um(along_m), (across_mm or 0) * 1000, 4000, 0)
    return Defect(name, place, edges_um=None if across_mm is None else (0, um(1.5)))


@pytest.mark.parametrize(
    ("theirs", "outcomes"),
    [
        pytest.param([], ["only_found", "only_found"], id="an-empty-list"),
        # Giving the first its nearest would leave the second with none.
        pytest.param([listed(1.3), listed(1.8)], ["agreed", "agreed"], id="as-many-pairs-as-can-be"),
        pytest.param(
            [listed(1, name="hole"), listed(5)], ["differs", "only_found", "only_listed"], id="class"
        ),
        pytest.param([listed(1, 800)], ["only_found", "agreed"], id="across-from-the-cloths-edge"),
    ],
)
def test_an_audit_pairs_flaws(theirs, outcomes):
    summary = roll(10, segment(0, 10, sighting(1, 500), sighting(1.4, 1100), edges_mm=(300, 1800)))
    assert [pair.outcome for pair in audit(summary, theirs).pairs] == outcomes
