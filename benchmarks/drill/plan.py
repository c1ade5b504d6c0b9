"""Which fault strikes which machine, and when. The seed settles all of it."""

import itertools
import random
from dataclasses import dataclass
from typing import Literal

NODES = ("line-1", "line-2")
WORKERS = ("worker-1", "worker-2")
MACHINES = (*NODES, *WORKERS, "hub")

Kind = Literal["kill", "power cut", "partition", "full disk", "clock jump"]

DAY_S = 86_400
# The last one ends in 1970, since a clock stops at its zero.
CLOCK_OFFSETS_S = (3_600, -3_600, 400 * DAY_S, -400 * DAY_S, -100 * 365 * DAY_S)
# Both sides of the 10 s of silence after which a connection is dropped.
PARTITION_S = (1.0, 14.0)
FULL_DISK_S = (1.0, 3.0)
DOWN_S = (0.0, 1.0)
# A node whose disk is full cannot have saved its results, so its death would rightly cost more.
AFTER_FULL_DISK_S = 1.5
# Most deaths are followed by time to start, or too few would strike a process that has anything to lose.
STARTING_S = dict.fromkeys(MACHINES, 2.5) | {"hub": 4.0}
SHARE_LEFT_TO_START = 0.85


@dataclass(frozen=True)
class Size:
    seconds: float
    kills: int
    power_cuts: int
    partitions: int
    full_disks: int
    clock_jumps: int


FULL = Size(seconds=240, kills=200, power_cuts=25, partitions=20, full_disks=10, clock_jumps=25)
SHORT = Size(seconds=16, kills=5, power_cuts=3, partitions=3, full_disks=2, clock_jumps=5)


@dataclass(frozen=True)
class Fault:
    at_s: float
    lasts_s: float
    kind: Kind
    machine: str
    clock_offset_s: int = 0


def plan(size: Size, seed: int) -> list[Fault]:
    rng = random.Random(seed)
    # Nodes and the hub first, since a short drill must reach the disks that matter.
    machines = (NODES[0], "hub", NODES[1], *WORKERS)
    stoppages: dict[str, list[tuple[Kind, float]]] = {machine: [] for machine in machines}
    kinds: list[tuple[Kind, int, tuple[float, float]]] = [
        ("kill", size.kills, DOWN_S),
        ("power cut", size.power_cuts, DOWN_S),
        ("full disk", size.full_disks, FULL_DISK_S),
    ]
    for kind, count, range_s in kinds:
        # The hub is the slowest to start, so it gets half as many kills as each of the others.
        turns = (*machines, *NODES, *WORKERS) if kind == "kill" else machines
        for machine in itertools.islice(itertools.cycle(turns), count):
            stoppages[machine].append((kind, rng.uniform(*range_s)))
    faults = [fault for machine in machines for fault in _in_turn(machine, stoppages[machine], size, rng)]
    for machine in itertools.islice(itertools.cycle(machines), size.partitions):
        lasts_s = rng.uniform(*PARTITION_S)
        faults.append(Fault(rng.uniform(0, size.seconds - lasts_s), lasts_s, "partition", machine))
    for number in range(size.clock_jumps):
        at_s, offset_s = rng.uniform(0, size.seconds), rng.choice(CLOCK_OFFSETS_S)
        faults.append(Fault(at_s, 0, "clock jump", machines[number % len(machines)], offset_s))
    return sorted(faults, key=lambda fault: fault.at_s)


def _respite_s(machine: str, kind: Kind, rng: random.Random) -> float:
    if kind == "full disk":
        return AFTER_FULL_DISK_S
    return STARTING_S[machine] if rng.random() < SHARE_LEFT_TO_START else 0


def _in_turn(
    machine: str, stoppages: list[tuple[Kind, float]], size: Size, rng: random.Random
) -> list[Fault]:
    """One after another, at random moments. Some strike a process that is still starting."""
    rng.shuffle(stoppages)
    taken_s = [lasts_s + _respite_s(machine, kind, rng) for kind, lasts_s in stoppages]
    spare_s = sorted(rng.uniform(0, size.seconds - sum(taken_s)) for _ in stoppages)
    return [
        Fault(spare_s[number] + sum(taken_s[:number]), lasts_s, kind, machine)
        for number, (kind, lasts_s) in enumerate(stoppages)
    ]
