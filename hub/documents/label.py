"""The label that is stuck on a roll."""

import io

import segno

from hub.documents.particulars import Particulars
from hub.documents.typesetting import typeset
from protocol.roll.spans import Spans

MOST_STRETCHES = 4
_NOT_ON_A_LABEL = ("Line", "Profile", "Measured")


def label_pdf(roll: Particulars, code_text: str) -> bytes:
    """`code_text` is what its QR code holds."""
    code = io.BytesIO()
    segno.make_qr(code_text, error="m", encoding="utf-8").save(code, kind="svg")
    summary, figures = roll.summary, roll.figures
    details = {name: value for name, value in roll.details.items() if name not in _NOT_ON_A_LABEL}
    rate = summary.grade.per_100(roll.scale)
    words = {
        "number": roll.number,
        "details": details | {"Size": f"{figures['Length']} × {figures['Width']}"},  # noqa: RUF001
        "verdict": summary.grade.verdict,
        "rate": "" if rate is None else f"{rate:.2f} points/100 {roll.scale.long_unit}²",
        "signed": roll.signature is not None,
        "uninspected": _uninspected(roll),
        "notes": " ".join([roll.standing, *roll.cautions]),
    }
    return typeset("label.typ", words, {"code.svg": code.getvalue()})


def _uninspected(roll: Particulars) -> str:
    if not roll.summary.uninspected:
        return "Uninspected: none."
    along = roll.scale.along
    # A place where the odometer lost count has no length, and must be listed too.
    spans = Spans((s.from_um, max(s.to_um, s.from_um + 1)) for s in roll.summary.uninspected)
    places = [f"{along(from_um)} to {along(to_um)}" for from_um, to_um in spans]
    more = [f"{len(places) - MOST_STRETCHES} more in the report"] if len(places) > MOST_STRETCHES else []
    return f"Uninspected: {roll.figures['Uninspected']} ({'; '.join(places[:MOST_STRETCHES] + more)})."
