"""Which side's calibration wins."""

from msgspec.structs import replace

from protocol.calibration import Calibration, Calibrations
from protocol.messages import Status

FIRST, SECOND = Calibration((96, 128), 0.25), Calibration((96, 128), 0.3)


def offer(node, calibration):
    return node.ask(Calibrations({"top": calibration})).cameras["top"]


def test_the_latest_calibration_wins_wherever_it_is(connect):
    node, other = connect(), connect("other-pc")
    assert offer(node, None) is None
    first = offer(node, FIRST)
    assert first == offer(node, FIRST) == offer(node, None) == replace(FIRST, revision=1)
    second = offer(node, SECOND)
    assert second == offer(node, first) == replace(SECOND, revision=2)
    assert node.ask(Status(False, 0)).calibration_revision == 2
    # As after the hub was put back from a backup.
    assert offer(node, replace(FIRST, revision=7)) == replace(FIRST, revision=7)
    assert offer(other, None) is None


def test_a_camera_with_no_picture_is_not_calibrated_and_can_be_forgotten(connect, client):
    offer(node := connect(), FIRST)
    assert "0.25000 mm" in client.get("/cameras").text
    assert client.get("/cameras/target.pdf").content.startswith(b"%PDF")
    assert "no fresh picture" in client.post("/cameras/1/flat").text
    assert "Add a view" in client.post("/cameras/1/lens", data={"square_mm": 15, "across_mm": ""}).text
    assert client.post("/cameras/2/flat").status_code == 404
    client.post("/cameras/1/forget")
    assert offer(node, replace(FIRST, revision=1)).is_blank
