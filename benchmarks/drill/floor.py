"""A mill whose every machine has a `Box`, and whose every link runs through a `Cable`."""

import sched
import socket
import time
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from threading import Event, Thread

from benchmarks.drill.box import Box, build_shim
from benchmarks.drill.cable import Cable
from benchmarks.drill.plan import MACHINES, WORKERS, Fault
from node.settings import Peer
from rollsight.cli import BAD_INPUT
from rollsight.demo.child import Child
from rollsight.demo.mill import Mill

LOOK_EVERY_S = 0.1


class Systemd:
    """Hears, as systemd would, when one service is ready. This is what downtime is measured by."""

    def __init__(self) -> None:
        self._socket = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        self._socket.bind("")
        self.environment = {"NOTIFY_SOCKET": "@" + self._socket.getsockname()[1:].decode()}
        self.ready = Event()
        # From and to, on the monotonic clock.
        self.outages_s: list[tuple[float, float]] = []
        self._down_since_s = time.monotonic()
        self._thread = Thread(target=self._listen, daemon=True)
        self._thread.start()

    def note_death(self, at_s: float) -> None:
        if self.ready.is_set():
            self.ready.clear()
            self._down_since_s = at_s

    def close(self) -> None:
        self._socket.shutdown(socket.SHUT_RDWR)
        self._thread.join()
        self._socket.close()

    def _listen(self) -> None:
        while state := self._socket.recv(4096):
            if state == b"READY=1":
                self.outages_s.append((self._down_since_s, time.monotonic()))
                self.ready.set()


class Floor(Mill):
    def __init__(self, folder: Path) -> None:
        super().__init__(folder, workers=WORKERS)
        self.boxes: dict[str, Box] = {}
        self.systemds = {machine: Systemd() for machine in MACHINES}
        self.struck = Counter[str]()
        self.kills_while_starting = 0
        # Processes that ended by themselves.
        self.crashes: list[str] = []
        self._workshop = self.folder / "drill"
        self._workshop.mkdir()
        self._shim = build_shim(self._workshop)
        self._cables: dict[tuple[str, str], Cable] = {}
        self._partitions = Counter[str]()
        # Those whose disk filled while they were starting.
        self._may_refuse: set[str] = set()
        self._commands: dict[str, tuple[str, ...]] = {}

    def peer(self, caller: str, called: str) -> Peer:
        direct = super().peer(caller, called)
        self._cables[caller, called] = cable = Cable(direct.address)
        return Peer(cable.address, direct.public_key)

    def spawn(self, name: str, *arguments: str) -> Child:
        if name not in self.boxes:
            self.boxes[name] = Box(self.folder / name, self._workshop / name, self._shim)
        self._commands[name] = arguments
        environment = self.boxes[name].environment | self.systemds[name].environment
        with (self.folder / f"{name}.log").open("a") as log:
            return Child(name, *arguments, environment=environment, log=log)

    def suffer(self, faults: Iterable[Fault], from_s: float) -> None:
        scheduler = sched.scheduler()
        for fault in faults:
            scheduler.enterabs(from_s + fault.at_s, 0, self._strike, (fault,))
            scheduler.enterabs(from_s + fault.at_s + fault.lasts_s, 1, self._mend, (fault,))
        while (next_in_s := scheduler.run(blocking=False)) is not None or self._may_refuse:
            time.sleep(min(next_in_s or LOOK_EVERY_S, LOOK_EVERY_S))
            self._revive()

    def close(self) -> None:
        super().close()
        for cable in self._cables.values():
            cable.close()
        for systemd in self.systemds.values():
            systemd.close()

    def _strike(self, fault: Fault) -> None:
        box = self.boxes[fault.machine]
        self.struck[fault.kind] += 1
        with (self.folder / f"{fault.machine}.log").open("a") as log:
            print(f"--- {fault}", file=log)
        match fault.kind:
            case "kill":
                self.kills_while_starting += not self.systemds[fault.machine].ready.is_set()
                self._kill(fault.machine)
            case "power cut":
                self._change_partitions(fault.machine, +1)
                self._kill(fault.machine)
                box.lose_unsynced_writes()
            case "partition":
                self._change_partitions(fault.machine, +1)
            case "full disk":
                box.panel.disk_is_full = True
                if not self.systemds[fault.machine].ready.is_set():
                    self._may_refuse.add(fault.machine)
            case "clock jump":
                box.panel.clock_offset_s = max(fault.clock_offset_s, 60 - int(time.time()))

    def _mend(self, fault: Fault) -> None:
        machine = fault.machine
        if fault.kind in ("partition", "power cut"):
            self._change_partitions(machine, -1)
        if fault.kind == "full disk":
            self.boxes[machine].panel.disk_is_full = False
        if fault.kind in ("kill", "power cut"):
            self._start_again(machine)

    def _start_again(self, machine: str) -> None:
        self.children[machine].stop()
        self._may_refuse.discard(machine)
        self.children[machine] = self.spawn(machine, *self._commands[machine])

    def _has_refused(self, machine: str) -> bool:
        return machine in self._may_refuse and self.children[machine].process.poll() == BAD_INPUT

    def _revive(self) -> None:
        """As systemd would, for a service that refused to start because its disk was full."""
        for machine in [*self._may_refuse]:
            has_crashed = self.children[machine].process.poll() not in (None, BAD_INPUT)
            if has_crashed or self.systemds[machine].ready.is_set():
                self._may_refuse.remove(machine)
            elif self._has_refused(machine) and not self.boxes[machine].panel.disk_is_full:
                self._start_again(machine)

    def _kill(self, machine: str) -> None:
        child, at_s = self.children[machine], time.monotonic()
        if (status := child.process.poll()) and not self._has_refused(machine):
            self.crashes.append(f"{machine} had ended by itself, with status {status}")
        self._may_refuse.discard(machine)
        child.kill()
        self.systemds[machine].note_death(at_s)

    def _change_partitions(self, machine: str, change: int) -> None:
        self._partitions[machine] += change
        for ends, cable in self._cables.items():
            if any(self._partitions[end] for end in ends):
                cable.pull()
            else:
                cable.plug_in()
