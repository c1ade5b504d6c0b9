"""A count out of a total, with its 95% interval."""

from msgspec import Struct


class Share(Struct, frozen=True):
    """`count` out of `total`, with its Clopper-Pearson interval. Out of none, it could be anything."""

    count: int
    total: int
    value: float | None
    low: float
    high: float


def share(count: int, total: int) -> Share:
    # It takes half a second to import, which a node need not spend.
    from scipy import stats

    if not total:
        return Share(0, 0, None, 0.0, 1.0)
    interval = stats.binomtest(int(count), total).proportion_ci(method="exact")
    return Share(int(count), total, int(count) / total, float(interval.low), float(interval.high))
