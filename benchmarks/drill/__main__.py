"""python -m benchmarks.drill [--seed N] [--short] [--second-look] [--keep FOLDER]"""

import argparse
import os
import statistics
import sys
import tempfile
import time
from pathlib import Path

MOST_COST_BEYOND_DOWNTIME_S = 2.0


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.drill")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--short", action="store_true", help="the form that the tests run")
    parser.add_argument("--second-look", action="store_true", help="use engines that have one")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="a new folder for the logs and databases")
    options = parser.parse_args()

    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    from benchmarks.drill.plan import FULL, SHORT
    from benchmarks.drill.run import run_drill

    size, began_s = SHORT if options.short else FULL, time.monotonic()
    print(f"Seed {options.seed}: {size.seconds:g} s of faults, then the audit", file=sys.stderr)
    with tempfile.TemporaryDirectory(prefix="rollsight-drill-") as scratch:
        folder = options.keep or Path(scratch, "mill")
        folder.mkdir(parents=True)
        audit = run_drill(folder, size, options.seed, second_look=options.second_look)
    for what, count in audit.counts.items():
        print(f"{count:8}  {what}")
    median_s, most_s = statistics.median(audit.costs_s or [0]), max(audit.costs_s, default=0)
    print(
        f"A node's death cost its downtime and {median_s:.2f} s more at the median, {most_s:.2f} s at most."
    )
    if most_s > MOST_COST_BEYOND_DOWNTIME_S:
        audit.failures.append(
            f"That is over {MOST_COST_BEYOND_DOWNTIME_S:g} s. Was the machine otherwise idle?"
        )
    for failure in audit.failures:
        print(failure)
    print(f"{'FAILED' if audit.failures else 'Passed'} in {time.monotonic() - began_s:.0f} s.")
    return bool(audit.failures)


if __name__ == "__main__":
    sys.exit(main())
