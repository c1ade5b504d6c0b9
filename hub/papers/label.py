"""The label that is stuck on a roll."""

import io

import segno

from hub.papers.paper import Paper
from hub.papers.typesetting import typeset
from protocol.roll.spans import Spans

MOST_STRETCHES = 4
_NOT_ON_A_LABEL = ("Line", "Profile", "Measured")


def label_pdf(paper: Paper, code_text: str) -> bytes:
    """`code_text` is what its QR code holds."""
    code = io.BytesIO()
    segno.make_qr(code_text, error="m", encoding="utf-8").save(code, kind="svg")
    summary, figures = paper.summary, paper.figures
    details = {name: value for name, value in paper.details.items() if name not in _NOT_ON_A_LABEL}
    rate = summary.grade.per_100(paper.scale)
    words = {
        "number": paper.number,
        "details": details | {"Size": f"{figures['Length']} × {figures['Width']}"},  # noqa: RUF001
        "verdict": summary.grade.verdict,
        "rate": "" if rate is None else f"{rate:.2f} points/100 {paper.scale.long_unit}²",
        "signed": paper.signature is not None,
        "uninspected": _uninspected(paper),
        "notes": " ".join([paper.standing, *paper.cautions]),
    }
    return typeset("label.typ", words, {"code.svg": code.getvalue()})


def _uninspected(paper: Paper) -> str:
    if not paper.summary.uninspected:
        return "Uninspected: none."
    along = paper.scale.along
    # A place where the odometer lost count has no length, and must be listed too.
    spans = Spans((s.from_um, max(s.to_um, s.from_um + 1)) for s in paper.summary.uninspected)
    places = [f"{along(from_um)} to {along(to_um)}" for from_um, to_um in spans]
    more = [f"{len(places) - MOST_STRETCHES} more in the report"] if len(places) > MOST_STRETCHES else []
    return f"Uninspected: {paper.figures['Uninspected']} ({'; '.join(places[:MOST_STRETCHES] + more)})."
