"""A race's result in words."""

from rollsight.bench.race import DECODER, OURS, Entry, Result

# For a 2 m web at 0.2 mm a pixel.
_M_PER_MIN_AT_ONE_MPX_PER_S = 1.2


def _comparison(entry: Entry) -> str:
    ratio = entry.ours_over_this
    if entry.contender == DECODER:
        return f"{ratio.median:.0%} ({ratio.least:.0%}-{ratio.most:.0%})"
    return "" if entry.contender == OURS else f"{ratio.median:.2f}x ({ratio.least:.2f}-{ratio.most:.2f})"


def _row(contender: str, frames_from: str, rate: str, m_per_min: str, memory: str, comparison: str) -> str:
    return f"{contender:<23}{frames_from:<8}{rate:<24}{m_per_min:>6}{memory:>9}   {comparison}".rstrip()


def describe(result: Result) -> list[str]:
    shares = ", ".join(f"{stage} {share:.0%}" for stage, share in result.stage_shares.items())
    return [
        f"{result.frames}; {result.cores} cores; {result.device}",
        _row("", "From", "Mpx/s (least-most)", "m/min", "Peak MB", "rollsight against it"),
        *(
            _row(
                entry.contender,
                entry.frames_from,
                f"{entry.mpx_per_s.median:.1f} ({entry.mpx_per_s.least:.1f}-{entry.mpx_per_s.most:.1f})",
                f"{entry.mpx_per_s.median * _M_PER_MIN_AT_ONE_MPX_PER_S:.0f}",
                str(entry.peak_memory_mb),
                _comparison(entry),
            )
            for entry in result.entries
        ),
        "m/min is for a 2 m web at 0.2 mm a pixel. From memory, the peak includes 20 frames.",
        f"From frame to verdict at half load: median {result.latency_median_ms:g} ms, "
        f"p99 {result.latency_p99_ms:g} ms",
        f"Clean cloth sent to stage 2: {result.forwarded_percent:g}%",
        f"Time, from JPEG: {shares}",
    ]
