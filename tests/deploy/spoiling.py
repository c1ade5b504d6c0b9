"""Engines that are whole files, and wrong."""

from msgspec.structs import replace

from engines.references import with_references


def miscalibrated(engine, by_score):
    """It gives its own reference answers, so only cloth can show that it is wrong."""
    spec = engine.manifest.screener
    tails = tuple(replace(tail, anchor=tail.anchor - by_score * tail.scale) for tail in spec.tails)
    return with_references(engine.changed("spoilt", {}, screener=replace(spec, tails=tails)))


def unfaithful(engine):
    """As on a device that computes it wrongly."""
    answers = {
        stage: tuple(each + 9 for each in given) for stage, given in engine.manifest.references.items()
    }
    return engine.changed("spoilt", {}, references=answers)
