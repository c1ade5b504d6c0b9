"""A roll-out from its canary to its last node. It raises at the first sign of trouble."""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path

from sqlalchemy import select, update

from hub.lines import silence_of
from hub.lots.lot import Lot
from hub.office import Office
from hub.rollout.delivery import deliver
from hub.rollout.fleet import Machine
from hub.rollout.plan import Plan, is_running, newest_rolls
from hub.rollout.record import add_note, switch_lines
from hub.store.tables.lines import NodeRow
from hub.store.tables.rollouts import RolloutRow, RolloutStepRow
from hub.store.tables.rolls import RollRow
from protocol.trials import Order

# How much more of its cloth, or of its pieces, the canary may leave uninspected than it did before.
MOST_MORE_UNINSPECTED = 0.05
ROLLS_COMPARED = 50


@dataclass(frozen=True)
class Pace:
    lines_per_batch: int = 5
    # How long the canary's first cloth under the new engine is watched.
    watch_s: float = 60.0
    # A canary that stands still for this long starts no roll that could be watched.
    standing_s: float = 120.0
    longest_roll_s: float = 4 * 3_600.0
    # A node that is fetching an engine says that it cannot run it, but not for this long.
    refusing_s: float = 60.0
    # For a node that builds its own plans.
    longest_loading_s: float = 3_600.0
    # A canary that is silent for this long has failed. Any other node is taken to be off.
    silent_s: float = 30.0
    look_every_s: float = 0.5


class RolloutFailedError(Exception):
    pass


class RolloutCancelledError(Exception):
    pass


@dataclass(frozen=True)
class Stages:
    office: Office
    rollout: RolloutRow
    engine_file: Path
    plan: Plan
    pace: Pace
    on_progress: Callable[[float, str], None]
    is_cancelled: Callable[[], bool]

    def run(self) -> None:
        plan = self.plan
        if plan.canary:
            self._say(0.05, f"Trying it on the canary, {_names(plan.canary)}.")
            self._deliver(plan.canary)
        elif plan.batches:
            raise RolloutFailedError("Every line that runs the article is off, so none can be the canary.")
        else:
            self._say(0.05, "There is no canary: no line that is on has run the article.")
        if plan.workers:
            self._say(0.25, f"Giving it to the workers, {_names(plan.workers)}.")
            self._deliver(plan.workers)
        if self._switch(plan.canary):
            self._say(0.35, "The canary takes it up at its next roll.")
            self._watch_canary()
        for done, batch in enumerate(plan.batches):
            self._say(0.6 + 0.3 * done / len(plan.batches), f"Batch {done + 1}: {_names(batch)}.")
            self._deliver(batch)
            self._switch(batch)
        if plan.ahead:
            self._say(0.9, f"Making it ready on the other nodes, {_names(plan.ahead)}.")
            self._deliver(plan.ahead)
        self._heed_cancelling()

    def _deliver(self, machines: Sequence[Machine]) -> None:
        self._heed_cancelling()
        orders = {machine: self._order_for(machine) for machine in machines if not machine.is_off}
        answers = deliver(self.office, self.engine_file, orders, self._is_to_stop)
        self._heed_cancelling()
        causes = []
        for machine in machines:
            if machine.is_off:
                self._mark(machine, "off", "It is off, and catches up when it is back.")
            elif (answer := answers.get(machine)) is None:
                self._mark(
                    machine, "waiting", "It was set up by hand, so it proves the engine when it needs it."
                )
            else:
                self._mark(machine, answer.state, answer.detail)
                # A node that reports but cannot be reached would otherwise be switched untried.
                if answer.state == "refused" or (answer.state == "off" and self._is_heard(machine)):
                    causes.append(f"{machine.name}: {answer.detail}")
        if causes:
            raise RolloutFailedError(" ".join(causes))

    def _order_for(self, machine: Machine) -> Order:
        if machine.line_id is None or machine not in self.plan.canary:
            return Order(self.plan.recipes.get(machine.line_id))
        with self.office.database.reading() as session:
            is_live = is_running(session, machine.line_id, self.rollout.article)
        return Order(self.plan.recipes[machine.line_id], in_shadow=True, is_live=is_live)

    def _switch(self, nodes: Sequence[Machine]) -> bool:
        """False if none of their lines runs the article."""
        with self.office.database.writing() as session:
            line_ids = switch_lines(session, self.rollout, (node.line_id for node in nodes if node.line_id))
        for node in nodes:
            if node.line_id in line_ids and not node.is_off:
                self._await_ready(node)
        return bool(line_ids)

    def _await_ready(self, node: Machine) -> None:
        refusing, silent = _Spell(), _Spell()
        for _ in self._looks(self.pace.longest_loading_s):
            row = self._row_of(node)
            wanted = row.line.wanted
            if wanted is None or wanted.recipe.engine_id != self.rollout.engine_id:
                return self._mark(node, "proven", "Its line has changed to another recipe.")
            if row.ready_engine_id == self.rollout.engine_id:
                return self._mark(node, "switched", None)
            if refusing.length_s((row.trouble or "").startswith("cannot run")) > self.pace.refusing_s:
                break
            if silent.length_s(silence_of(row) is not None) > self.pace.silent_s:
                if node in self.plan.canary:
                    break
                return self._mark(node, "off", "It has gone off, and catches up when it is back.")
        cause = silence_of(row) or row.trouble or "It did not load the engine in time."
        self._mark(node, "refused", cause)
        raise RolloutFailedError(f"{node.name}: {cause}")

    def _watch_canary(self) -> None:
        line_id, engine_id = self.plan.canary[0].line_id, self.rollout.engine_id
        assert line_id is not None
        judging, standing, silent = _Spell(), _Spell(), _Spell()
        new: list[RollRow] = []
        for _ in self._looks(self.pace.longest_roll_s):
            if silent.length_s(not all(map(self._is_heard, self.plan.canary))) > self.pace.silent_s:
                raise RolloutFailedError(f"The canary, {_names(self.plan.canary)}, has fallen silent.")
            with self.office.database.reading() as session:
                rolls = list(filter(self._is_comparable, newest_rolls(session, line_id, ROLLS_COMPARED)))
                is_moving = is_running(session, line_id, self.rollout.article)
            latest = takewhile(
                lambda roll: roll.started and roll.started.recipe.engine_id == engine_id, rolls
            )
            new = [roll for roll in latest if _seen_and_missed(roll)[0]]
            is_watched = judging.length_s(bool(new)) > self.pace.watch_s
            if not silent.is_on and (is_watched or standing.length_s(not is_moving) > self.pace.standing_s):
                break
        if not new:
            return self._say(0.6, "The canary has started no roll with it, so none was watched.")
        before, after = (
            _uninspected_share([roll for roll in rolls if roll not in new]),
            _uninspected_share(new),
        )
        goods = "pieces" if new[0].is_lot else "cloth"
        figures = f"{after:.0%} of its {goods} uninspected, against {before:.0%} before"
        if after > before + MOST_MORE_UNINSPECTED:
            raise RolloutFailedError(f"With the new engine the canary left {figures}.")
        return self._say(0.6, f"The canary has run with it, and left {figures}.")

    def _is_comparable(self, roll: RollRow) -> bool:
        """Cloth between rolls is uninspected whatever the engine, and another article has its own."""
        mark = roll.started
        return mark is not None and not mark.unnumbered and mark.recipe.article == self.rollout.article

    def _looks(self, longest_s: float) -> Iterator[None]:
        give_up_at_s = time.monotonic() + longest_s
        yield
        while time.monotonic() < give_up_at_s:
            time.sleep(self.pace.look_every_s)
            self._heed_cancelling()
            yield

    def _is_to_stop(self) -> bool:
        with self.office.database.reading() as session:
            return bool(session.get_one(RolloutRow, self.rollout.id).cancelled_by) or self.is_cancelled()

    def _heed_cancelling(self) -> None:
        if self._is_to_stop():
            raise RolloutCancelledError

    def _row_of(self, node: Machine) -> NodeRow:
        with self.office.database.reading() as session:
            return session.scalars(select(NodeRow).filter_by(name=node.name)).one()

    def _is_heard(self, machine: Machine) -> bool:
        return machine.line_id is not None and silence_of(self._row_of(machine)) is None

    def _mark(self, machine: Machine, state: str, detail: str | None) -> None:
        step = update(RolloutStepRow).filter_by(rollout_id=self.rollout.id, machine=machine.name)
        with self.office.database.writing() as session:
            session.execute(step.values(state=state, **({"detail": detail} if detail else {})))
        self._say(None, f"{machine.name}: {detail or 'It is ready for its next roll.'}")

    def _say(self, share: float | None, text: str) -> None:
        with self.office.database.writing() as session:
            row = session.get_one(RolloutRow, self.rollout.id)
            row.share = share = share or row.share
            add_note(session, row.id, text)
        self.on_progress(share, text)


class _Spell:
    """How long something has been so without a break."""

    def __init__(self) -> None:
        self.is_on = False
        self._since_s = 0.0

    def length_s(self, is_on: bool) -> float:
        if not (is_on and self.is_on):
            self._since_s = time.monotonic()
        self.is_on = is_on
        return time.monotonic() - self._since_s if is_on else 0.0


def _seen_and_missed(roll: RollRow) -> tuple[int, int]:
    """Of a roll's length, or of a lot's pieces."""
    return Lot(roll).counted if roll.is_lot else (roll.length_um, roll.uninspected_um)


def _uninspected_share(rolls: Sequence[RollRow]) -> float:
    amounts = [_seen_and_missed(roll) for roll in rolls]
    return sum(missed for _, missed in amounts) / max(1, sum(seen for seen, _ in amounts))


def _names(machines: Sequence[Machine]) -> str:
    return ", ".join(machine.name for machine in machines)
