"""Retraining for leather and zippers, from engines and photos as a station would have them."""

import io
import itertools
import zipfile

import numpy as np
import pytest
from msgspec.structs import replace

from engines.bundle import Engine
from engines.data import leather, zippers
from engines.data.masked import read_masked
from engines.gate.pieces import compare_on_pieces
from engines.pieces.judge import PieceJudge
from engines.pieces.reviewed import Outlined
from engines.pieces.starters import with_starter_segmenter, zipper_engine
from hub.jobs.data_sets import gather
from hub.jobs.piece_sets import flaw_numbers_of
from node.pieces.photos import photographed
from protocol.geometry import PixelBox
from protocol.recipe import Sensitivity
from tests.hub.jobs.mill import png
from tests.hub.jobs.test_retraining import ended
from tests.hub.made_lots import flaw, hide, piece, run_lot
from tests.hub.playing import a_photo, report

pytestmark = pytest.mark.parametrize("backend", ["sqlite"])

ARTICLE = "Calf & <coil>"
KINDS_OF_ZIPPER = (None, *zippers.FLAWS)


def engine_for(material):
    return with_starter_segmenter(Engine.empty()) if material == "leather" else zipper_engine()


def zipped(files):
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        for name, each in files.items():
            archive.writestr(name, each)
    return content.getvalue()


class Station:
    def __init__(self, office, client, material, engine=None):
        self.office, self.client, self.material = office, client, material
        self.engine, self._seeds = engine or engine_for(material), itertools.count()
        self.engine.write(file := io.BytesIO())
        client.post("/api/articles", json={"articles": [{"name": ARTICLE, "material": material}]})
        client.post("/api/articles/1/engine", files={"file": file.getvalue()}).raise_for_status()
        report(office)
        self.recipe = office.set_recipe("Line 1", ARTICLE, self.engine.id)

    def drawn(self):
        """A picture, and its mask or its class."""
        seed = next(self._seeds)
        if self.material == "leather":
            return leather.leather_swatch(seed, 256, 2)
        kind = KINDS_OF_ZIPPER[seed % len(KINDS_OF_ZIPPER)]
        return zippers.generated_zipper(seed, kind), kind or zippers.GOOD

    def import_its_set(self, count=15):
        files = {"classes.txt": "\n".join(("background", *leather.CLASSES))}
        for number in range(count):
            image, truth = self.drawn()
            if self.material == "leather":
                files |= {f"images/{number}.png": png(image), f"masks/{number}.png": png(truth)}
            else:
                files[f"{truth}/{number}.png"] = png(image)
        return self.upload(zipped(files))

    def upload(self, content, article=ARTICLE):
        return self.client.post("/api/data-sets/import", data={"article": article}, files={"file": content})

    def inspect(self, lot, images):
        """Gives the lot's address."""
        judge, pieces = PieceJudge(self.engine, Sensitivity(), leather.MM_PER_PX), []
        for number, image in enumerate(images, 1):
            judged = judge.judge(image)
            made, photos = photographed(piece(number, judged.judgement, lot), image, judged.heat)
            pieces.append(made)
            for photo in photos.items():
                self.office.photos.store(*photo)
        return f"/api/lots/{run_lot(self.office, self.material, *pieces, lot=lot, recipe=self.recipe)}"

    def run(self, lot, count=5):
        """A lot in which all that was found is confirmed."""
        address = self.inspect(lot, [self.drawn()[0] for _ in range(count)]) + "/pieces"
        for each in self.client.get(address, params={"review": "awaited"}).json()["items"]:
            flaws = [
                found["number"] for found in self.client.get(f"{address}/{each['number']}").json()["flaws"]
            ]
            review = {"action": "confirm", "flaws": flaws}
            self.client.post(f"{address}/{each['number']}/reviews", json=review).raise_for_status()

    def retrain(self):
        return self.client.post("/api/retrainings", json={"article": ARTICLE}).json()


def test_a_reviewed_flaw_becomes_a_mask_unless_its_photo_shows_one_that_is_not(office, client):
    station = Station(office, client, "leather")
    photos = [a_photo(grey, 100) for grey in range(4)]
    for photo in photos:
        office.photos.store(*photo)
    places = ((200, 200), (400, 400), (600, 600), (640, 600))
    flaws = [
        replace(flaw("cut", x, 20), photo_sha256=sha256, photo_box=PixelBox(left - 10, 70, left + 90, 170))
        for (x, left), (sha256, _) in zip(places, photos, strict=True)
    ]
    reviews = f"/api/lots/{run_lot(office, 'leather', hide(*flaws), recipe=station.recipe)}/pieces/1/reviews"
    client.post(reviews, json={"action": "rename", "flaws": [1], "flaw_class": "glue"})
    client.post(reviews, json={"action": "dismiss", "flaws": [2, 3]})

    renamed, dismissed = gather(office, ARTICLE)
    box, expected = PixelBox(10, 30, 30, 50), np.zeros((100, 100))
    expected[30:50, 10:30] = 1
    assert (renamed.flaws, renamed.roll, renamed.mm_per_px) == ((("glue", box),), "L1", 1)
    assert (flaw_numbers_of(renamed) == expected).all()
    assert (dismissed.flaws, dismissed.harmless, flaw_numbers_of(dismissed).any()) == ((), (box,), False)


@pytest.mark.parametrize(("material", "form"), [("leather", "masks"), ("zipper", "classes")])
def test_a_data_set_holds_out_whole_lots_and_never_what_the_engine_may_know(
    redis_server, office, client, tmp_path, material, form
):
    station = Station(office, client, material)
    assert "Import the set" in station.retrain()["error"]
    station.import_its_set().raise_for_status()
    assert "too few" in station.retrain()["error"]
    station.run("L1")
    station.run("L2")
    made = client.post("/api/data-sets", json={"article": ARTICLE}).json()
    assert (made["rolls"], made["confirmed"]["held_out"] > 0) == ({"training": 2, "held_out": 1}, True)
    assert client.post("/api/data-sets", json={"article": ARTICLE}).json() == made

    exported = client.get(f"/api/data-sets/{made['id']}/export?form={form}").content
    client.post("/api/articles", json={"articles": [{"name": "Twin", "material": material}]})
    twin = station.upload(exported, "Twin").json()
    assert (twin["rolls"], twin["clean"]) == (made["rolls"], made["clean"])
    if material == "leather":
        zipfile.ZipFile(io.BytesIO(exported)).extractall(tmp_path / "set")
        trained_on = {each.mask.tobytes() for each in read_masked([tmp_path / "set"]).for_training().images}
        assert leather.leather_swatch(0, 256, 2)[1].tobytes() in trained_on
    assert "train" in station.retrain()


def test_too_large_a_set_is_refused_and_nothing_of_it_kept(office, client, monkeypatch):
    monkeypatch.setattr("hub.jobs.piece_sets.MOST_IMPORTED_MEGAPIXELS", 0.2)
    station = Station(office, client, "leather")
    station.import_its_set(2).raise_for_status()
    assert "0.2 megapixels" in station.import_its_set(2).json()["error"]
    assert "needs images/" in station.upload(zipped({"a/b.png": png(station.drawn()[0])})).json()["error"]
    assert len(gather(office, ARTICLE)) == 2


def outlined(material, seed):
    if material == "leather":
        image, mask = leather.leather_swatch(seed, 192, 1)
        name = leather.CLASSES[mask.max() - 1]
    else:
        name = KINDS_OF_ZIPPER[seed % len(KINDS_OF_ZIPPER)]
        image = zippers.generated_zipper(seed, name)
        mask = np.zeros(image.shape[:2], np.uint8)
    flaws = (PixelBox(0, 0, 1, 1),) if name else ()
    return Outlined("", image, flaws, (), (name,) if name else (), flaw_numbers=np.uint8(mask > 0))


@pytest.mark.parametrize("material", ["leather", "zipper"])
def test_the_gate_passes_an_equal_engine_and_refuses_one_that_misses_flaws(backend, material, monkeypatch):
    monkeypatch.setattr("engines.gate.tally.TIMING_NOISE", 1)
    monkeypatch.setattr("engines.gate.tally._TIMED_ROUNDS", 1)
    current, pictures = engine_for(material), [outlined(material, seed) for seed in range(10)]
    segmenter, classifier = current.manifest.segmenter, current.manifest.classifier
    if segmenter:
        worse = current.changed("too coarse", {}, segmenter=replace(segmenter, scale=0.05))
    else:
        worse = current.changed("confused", {}, classifier=replace(classifier, good_class=zippers.FLAWS[0]))
    assert compare_on_pieces(current, current, pictures).objection is None
    objection = compare_on_pieces(current, worse, pictures).objection
    assert "confirmed flaws missed" in objection
    assert classifier is None or "good pieces rejected 2 against 0" in objection
    assert "no confirmed flaw" in compare_on_pieces(current, current, [outlined("zipper", 0)]).objection


@pytest.mark.slow
@pytest.mark.parametrize("material", ["leather", "zipper"])
def test_a_runner_trains_a_candidate_like_its_parent_and_the_gate_judges_it(
    redis_server, office, client, dispatcher, material
):
    pytest.importorskip("torch")
    station = Station(office, client, material)
    station.import_its_set().raise_for_status()
    station.run("L1", 10)
    station.run("L2", 10)
    # Time for a single step, which must leave it far worse.
    client.put("/api/retraining-policy", json={"article": ARTICLE, "naming_minutes": 0.01})
    jobs = station.retrain()
    judged = ended(client, dispatcher, jobs["evaluate"]["id"])
    assert judged["state"] == "done", judged["cause"]
    (candidate,) = client.get("/api/registry", params={"article": ARTICLE}).json()["items"]
    assert "worse than the current" in candidate["comparison"]["objection"]
    assert client.get(f"/api/jobs/{jobs['roll_out']['id']}").json()["state"] == "failed"
    assert "On lots that neither trained on" in client.get(f"/jobs/{judged['id']}").text
    manifests = (
        station.engine.manifest,
        Engine.load(office.settings.folder / "engines" / f"{candidate['id']}.engine").manifest,
    )
    parent, child = (each.segmenter or each.classifier for each in manifests)
    assert (child.classes, child.architecture) == (parent.classes, parent.architecture)
