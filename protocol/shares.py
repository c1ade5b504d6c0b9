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
    # It is slow to import, and a node never needs it.
    from scipy.special import betaincinv

    if not total:
        return Share(0, 0, None, 0.0, 1.0)
    low = betaincinv(count, total - count + 1, 0.025) if count else 0
    high = betaincinv(count + 1, total - count, 0.975) if count < total else 1
    return Share(int(count), total, int(count) / total, float(low), float(high))
