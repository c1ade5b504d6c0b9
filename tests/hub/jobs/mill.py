"""An article with rolls, photos and reviews, as its engine and a node would have left them at the hub."""

import io
import itertools
import uuid

import cv2

from engines.bundle import sha256
from engines.data.web import GeneratedWeb
from engines.predict import Predictor
from hub.engine_store import add_engine
from hub.jobs.pictures import add_clean_frames
from hub.review.reviewing import review_flaws
from hub.review.view import view_of
from hub.store.rolls import newest_rolls
from node.photos import as_jpeg, photo_box
from protocol.geometry import Placement
from protocol.records import RollEnded, RollStarted, Segment, Sighting
from tests.hub.playing import report

ARTICLE = "Poplin <40s>"
ROWS_PX, MM_PER_PX, FRAME_UM = 256, 0.25, 64_000


def web(flaws=0.0, marks=0.0):
    """Of the article that the `quick_engine` fixture knows."""
    return GeneratedWeb(7, "plain", 768, ROWS_PX, flaws, flaw_strength=2.5, marks_per_frame=marks)


def png(image):
    return cv2.imencode(".png", image)[1].tobytes()


def clean_frames(first, count):
    return [(f"{index}.png", png(web().frame(index)[0])) for index in range(first, first + count)]


class Mill:
    def __init__(self, office, engine):
        self.office, self._predictor, self._frames = office, Predictor(engine), 0
        self._first_clean, file = itertools.count(5000, 100), io.BytesIO()
        engine.write(file)
        add_engine(office, "test", io.BytesIO(file.getvalue()), "poplin.engine")
        report(office)
        self.recipe = office.set_recipe("Line 1", ARTICLE, engine.id)

    def run(self, number, marked=6, flawed=3, clean=4, named=None):
        """A roll whose chalk rings are dismissed, and whose flaws are confirmed or given that name."""
        roll_id, from_um = uuid.uuid4().hex, self._frames * FRAME_UM
        segments = [self._segment(each) for each in [web(marks=2)] * marked + [web(flaws=1)] * flawed]
        started = RollStarted(roll_id, number, 0, from_um, ("top",), self.recipe)
        report(self.office, started, *segments, RollEnded(roll_id, 0, self._frames * FRAME_UM))
        with self.office.database.writing() as session:
            roll = next(each for each in newest_rolls(session) if each.uuid == roll_id)
            for flaw in view_of(session, roll).flaws:
                if flaw.place.along_um < marked * FRAME_UM:
                    review_flaws(session, "ada", roll, "dismiss", [flaw.id])
                else:
                    review_flaws(session, "ada", roll, "rename" if named else "confirm", [flaw.id], named)
        frames = clean_frames(next(self._first_clean), clean)
        add_clean_frames(self.office, ARTICLE, number, frames, MM_PER_PX, keep=False)
        return roll.id

    def _segment(self, web):
        index, self._frames = self._frames, self._frames + 1
        image, sightings = web.frame(index)[0], []
        placement = Placement(index * FRAME_UM, 0, MM_PER_PX)
        for found in self._predictor.predict(image).defects:
            shown = photo_box(image.shape, found.box)
            jpeg = as_jpeg(image[shown.y0 : shown.y1, shown.x0 : shown.x1])
            self.office.photos.store(sha256(jpeg), jpeg)
            place = placement.on_web(found.box)
            sightings.append(
                Sighting(
                    found.flaw_class, found.score, str(index), found.box, place, True, sha256(jpeg), shown
                )
            )
        along_um = (index * FRAME_UM, (index + 1) * FRAME_UM)
        return Segment("top", 0, *along_um, None, 8_000, 184_000, 120.0, sightings=tuple(sightings))
