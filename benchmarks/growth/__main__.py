"""Times each command on a least, a usual and a tenfold input, and prints a table in Markdown."""

import argparse
import random
import re
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from benchmarks.commands import COMMAND
from benchmarks.growth import stopwatch
from benchmarks.growth.cases import Case, all_cases
from benchmarks.growth.inputs import Inputs

# Two runs of one command differ by this much, and by this share of its start-up.
NOISE_S, NOISE_SHARE = 0.1, 0.1
MOST_GROWTH = 1.5
# Refusing a picture is quick, and would pass for speed.
_NOT_JUDGED = re.compile(r'"label": "uninspected"|Nothing was inspected|Good: 0, bad: 0')


class Cost(NamedTuple):
    cpu_s: float
    peak_mb: float


def cost_of(arguments: Sequence[object]) -> Cost:
    """Raises RuntimeError if the command did not do its work."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "empty-hub.toml").write_text('folder = "hub"')
        command = [sys.executable, "-I", stopwatch.__file__, "cost", *COMMAND, *map(str, arguments)]
        password = "another password for the benchmark\n"
        done = subprocess.run(
            command, cwd=folder, input=password, capture_output=True, text=True, check=False
        )
        if done.returncode or _NOT_JUDGED.search(done.stdout):
            raise RuntimeError((done.stderr if done.returncode else done.stdout).strip()[-200:])
        return Cost(*map(float, Path(folder, "cost").read_text().split()))


def growth_of(sizes: Sequence[float], costs: Sequence[Cost]) -> str:
    """How much more each further unit of work costs in the large input than in the usual one."""
    (least, usual, large), (start_s, usual_s, large_s) = sizes, (cost.cpu_s for cost in costs)
    noise_s = NOISE_S + NOISE_SHARE * start_s
    growth = max(large_s - start_s, 0) / max(usual_s - start_s, noise_s) / ((large - least) / (usual - least))
    if usual_s - start_s < noise_s and growth < 1:
        return "too quick to tell"
    return f"**{growth:.1f}**" if growth > MOST_GROWTH else f"{growth:.1f}"


def row_of(case: Case) -> str:
    costs = [cost_of(case.arguments(size)) for size in case.sizes]
    cells = (
        f"{' / '.join(f'{size:,g}' for size in case.sizes)} {case.unit}" if case.usual else "",
        " / ".join(f"{cost.cpu_s:.1f}" for cost in costs),
        " / ".join(f"{cost.peak_mb:,.0f}" for cost in costs),
        growth_of(case.sizes, costs) if case.usual else "",
    )
    return " | ".join(cells)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="A regular expression for the names of the cases.")
    parser.add_argument("--seed", type=int, default=random.randrange(10**6), help="By default, a new one.")
    parser.add_argument("--folder", type=Path, help="Keep the inputs here, to use them again with that seed.")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(options.folder or scratch, f"seed-{options.seed}").absolute()
        folder.mkdir(parents=True, exist_ok=True)
        print(f"Seed {options.seed}.\n\n| Command | Input | CPU seconds | Peak MB | Growth |\n{'|---' * 5}|")
        for case in all_cases(Inputs(folder, options.seed)):
            if re.search(options.only, case.name):
                try:
                    row = row_of(case)
                except RuntimeError as error:
                    row = f"**Failed:** {str(error)!r} | | |"
                print(f"| {case.name} | {row} |", flush=True)


if __name__ == "__main__":
    main()
