from threading import Event

import pytest
from msgspec.structs import replace

from engines.data.zippers import generated_zipper
from engines.pieces.starters import zipper_engine
from engines.references import with_references
from engines.vision.cascade import FirstStage
from node import stored_frames
from node.pieces.settings import PieceSettings
from node.pieces.simulated import SimulatedPieces
from node.screening import Setup
from node.settings import CameraSettings, NodeSettings, Peer
from node.sources.simulated import Simulation
from node.stored_frames import FrameKeeper, StoredFrames
from node.tap import Glimpse, Tap
from node.threads import in_background
from node.trial import try_engine
from protocol.errors import InputError
from protocol.recipe import Recipe, Sensitivity
from protocol.trials import Order
from tests.deploy.spoiling import miscalibrated, unfaithful
from tests.waiting import eventually

ARTICLE = "Köper {{ 1 }}/.."


@pytest.fixture
def trial(tmp_path, quick_engine, quick_web):
    quick_engine.save(tmp_path / "engines" / "present.engine")
    frames = StoredFrames(tmp_path)
    frames.note_camera((256, 768))
    for slot in range(4):
        frames.store(ARTICLE, slot, quick_web().frame(slot)[0], None)

    def trial(engine, article=ARTICLE, mm_per_px=0.25):
        settings = NodeSettings(
            state=tmp_path,
            engines=tmp_path / "engines",
            hub=Peer("tcp://hub:1", "0" * 64),
            camera=CameraSettings(mm_per_px, Simulation()),
        )
        engine.save(tmp_path / "new.engine")
        order = Order(Recipe(article, 1, quick_engine.id), in_shadow=True) if article else Order()
        return try_engine(settings, tmp_path / "new.engine", order)

    return trial


def test_a_sound_engine_passes_in_shadow_on_stored_frames(trial, quick_engine):
    assert trial(miscalibrated(quick_engine, -0.5)).endswith("Passed in shadow, on 4 stored frames.")


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        pytest.param(unfaithful, "on its reference pictures", id="other-answers"),
        pytest.param(
            lambda engine: miscalibrated(engine, 40), "flags flaws in 4 of 4", id="flags-everything"
        ),
        pytest.param(lambda engine: miscalibrated(engine, -5_000), "misses a plain spot", id="blind"),
    ],
)
def test_a_broken_engine_is_refused(trial, quick_engine, spoil, cause):
    with pytest.raises(InputError, match=cause):
        trial(spoil(quick_engine))


def test_with_no_frames_it_says_that_nothing_ran_in_shadow(trial, quick_engine):
    assert "did not run in shadow" in trial(quick_engine, article="Another")


def test_only_a_line_that_runs_the_article_needs_a_camera_that_suits_it(trial, quick_engine):
    assert "reference answers" in trial(quick_engine, article=None, mm_per_px=5)
    with pytest.raises(InputError, match="mm"):
        trial(quick_engine, mm_per_px=5)


def test_a_running_node_replaces_its_frames_when_asked(tmp_path, quick_engine, quick_web, monkeypatch):
    monkeypatch.setattr(stored_frames, "FRAMES_PER_ARTICLE", 3)
    monkeypatch.setattr(stored_frames, "TICK_S", 0.01)
    setup = Setup(Recipe(ARTICLE, 1, quick_engine.id), FirstStage(quick_engine, Sensitivity(), 0.25))
    tap, frames, numbers = Tap(), StoredFrames(tmp_path), iter(range(10**6))

    def stored_after_another_frame():
        tap.show(Glimpse(quick_web().frame(next(numbers))[0], setup, True))
        return {image.tobytes() for image, _ in frames.of(ARTICLE)}

    with in_background(FrameKeeper(tmp_path, tap, (256, 768)), Event()):
        first = eventually(lambda: len(stored := stored_after_another_frame()) == 3 and stored)
        frames.request_for(ARTICLE).touch()
        eventually(lambda: stored_after_another_frame() and not frames.request_for(ARTICLE).exists())
        assert len(later := stored_after_another_frame()) == 3
    assert not first & later


def test_the_articles_run_longest_ago_make_room(tmp_path, quick_web, monkeypatch):
    monkeypatch.setattr(stored_frames, "QUOTA_BYTES", 1)
    frames = StoredFrames(tmp_path)
    for article in ("old", "new"):
        frames.store(article, 0, quick_web().frame(0)[0], None)
    assert [len(list(frames.of(article))) for article in ("old", "new")] == [0, 1]


@pytest.mark.parametrize(
    ("good_class", "outcome"),
    [
        pytest.param("good", "Passed in shadow, on 4", id="sound"),
        pytest.param("stain", "flags flaws in 4 of 4", id="rejects-everything"),
    ],
)
def test_a_classifier_is_tried_on_stored_pieces(tmp_path, good_class, outcome):
    present, frames = zipper_engine(), StoredFrames(tmp_path)
    present.save(tmp_path / "engines" / "present.engine")
    spec = replace(present.manifest.classifier, good_class=good_class)
    with_references(present.changed("retrained", {}, classifier=spec)).save(tmp_path / "new.engine")
    for slot in range(4):
        frames.store(ARTICLE, slot, generated_zipper(slot), None)
    settings = NodeSettings(
        state=tmp_path,
        engines=tmp_path / "engines",
        hub=Peer("tcp://hub:1", "0" * 64),
        camera=CameraSettings(0.25, SimulatedPieces("zipper")),
        pieces=PieceSettings("frame"),
    )
    order = Order(Recipe(ARTICLE, 1, present.id, material="zipper"), in_shadow=True)
    try:
        said = try_engine(settings, tmp_path / "new.engine", order)
    except InputError as refusal:
        said = str(refusal)
    assert outcome in said
