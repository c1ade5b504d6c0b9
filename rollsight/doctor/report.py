"""What the doctor finds."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from typing import Any, Literal

from protocol.errors import InputError

Verdict = Literal["ok", "warning", "fault"]


@dataclass(frozen=True)
class Check:
    subject: str
    verdict: Verdict
    detail: str

    def __str__(self) -> str:
        return f"{'FAULT' if self.verdict == 'fault' else self.verdict:8}{self.subject}: {self.detail}"


@dataclass
class Report:
    # Told of each check as it is made, since the whole may take many minutes.
    on_check: Callable[[Check], None]
    checks: list[Check] = field(default_factory=list)
    # Each stays None unless it was measured.
    device: str | None = None
    mpx_per_s: float | None = None
    safe_m_per_min: float | None = None
    regions_per_s: float | None = None

    def add(self, subject: str, verdict: Verdict, detail: str) -> None:
        self.checks.append(Check(subject, verdict, detail))
        self.on_check(self.checks[-1])

    @contextmanager
    def checking(self, subject: str, if_refused: Verdict = "fault") -> Iterator[None]:
        """What would stop a service is noted, and the other checks go on."""
        try:
            yield
        except InputError as error:
            self.add(subject, if_refused, str(error))

    def count(self, verdict: Verdict) -> int:
        return sum(check.verdict == verdict for check in self.checks)

    def as_json(self) -> dict[str, Any]:
        return {
            "ok": not self.count("fault"),
            "device": self.device,
            "mpx_per_s": self.mpx_per_s,
            "safe_m_per_min": self.safe_m_per_min,
            "regions_per_s": self.regions_per_s,
            "checks": [asdict(check) for check in self.checks],
        }
