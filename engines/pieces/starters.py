"""Ready engines for generated leather and zippers, from the small networks that ship in the package."""

from functools import cache
from pathlib import Path
from typing import TypeVar

import msgspec

from engines.bundle import Engine
from engines.data import leather
from engines.learn import learn
from engines.models.classifier import spec as classifier
from engines.models.classifier.infer import with_classifier
from engines.models.segmenter import spec as segmenter
from engines.models.segmenter.infer import with_segmenter
from engines.references import with_references

_FOLDER = Path(__file__).parents[1] / "starters"
# Seeds that no test or demo inspects.
_FLAWLESS_SEEDS = range(2_000_000, 2_000_008)

_Spec = TypeVar("_Spec")


def keep_starter(graph_name: str, graph: bytes, spec: object) -> None:
    path = _FOLDER / graph_name
    path.write_bytes(graph)
    path.with_suffix(".json").write_bytes(msgspec.json.format(msgspec.json.encode(spec)) + b"\n")


def _starter(graph_name: str, spec_type: type[_Spec]) -> tuple[bytes, _Spec]:
    path = _FOLDER / graph_name
    return path.read_bytes(), msgspec.json.decode(path.with_suffix(".json").read_bytes(), type=spec_type)


def with_starter_segmenter(engine: Engine) -> Engine:
    graph, spec = _starter(segmenter.GRAPH_NAME, segmenter.SegmenterSpec)
    return with_references(with_segmenter(engine, graph, spec, "starter segmenter"))


@cache
def leather_engine() -> Engine:
    """For `generated_hide`: a screener that is learned here and now, and the starter segmenter."""
    frames = [(str(seed), leather.leather_swatch(seed, 640)[0]) for seed in _FLAWLESS_SEEDS]
    return with_starter_segmenter(learn(frames, leather.MM_PER_PX, second_look=False, quick=True).engine)


@cache
def zipper_engine() -> Engine:
    """For `generated_zipper`."""
    graph, spec = _starter(classifier.GRAPH_NAME, classifier.ClassifierSpec)
    return with_references(with_classifier(Engine.empty(), graph, spec, "starter classifier"))
