"""Records for tests, in metres along and millimetres across."""

from protocol.geometry import PixelBox, WebBox
from protocol.recipe import Recipe
from protocol.records import RollEnded, RollStarted, Segment, Sighting
from protocol.roll.profile import Profile
from protocol.roll.summary import summarise


def um(metres):
    return round(metres * 1_000_000)


def sighting(along_m, across_mm=500, length_mm=4, width_mm=4, name="oil_spot", score=0.9, **more):
    place = WebBox(um(along_m), um(across_mm / 1000), um(length_mm / 1000), um(width_mm / 1000))
    return Sighting(name, score, f"{along_m}.png", PixelBox(1, 2, 3, 4), place, **more)


def segment(from_m, to_m, *sightings, reason=None, camera="a", epoch=1, edges_mm=(0, 1500)):
    left_um, right_um = (None if edge_mm is None else edge_mm * 1000 for edge_mm in edges_mm)
    return Segment(camera, epoch, um(from_m), um(to_m), reason, left_um, right_um, sightings=sightings)


def started(at_m=0, number="R-1", cameras=("a",), epoch=1, simulated=False, article="Twill", **rules):
    recipe = Recipe(article, 1, "engine", profile=Profile(**rules))
    return RollStarted(f"id of {number}", number, epoch, um(at_m), cameras, recipe, simulated)


def ended(at_m, number="R-1", epoch=1):
    return RollEnded(f"id of {number}", epoch, um(at_m))


def roll(length_m, *segments, **more):
    return summarise(started(**more), ended(length_m), segments)
