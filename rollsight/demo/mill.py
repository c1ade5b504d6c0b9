"""Sets up a hub, a worker and their nodes in one folder, as an engineer would, and starts them."""

from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path

import msgspec

from engines.bundle import Engine
from hub.office import Office
from hub.settings import HubSettings
from node.settings import KEY_FILE, CameraSettings, NodeSettings, Peer, WorkerSettings
from protocol.keys import KeyPair
from rollsight.demo.child import Child

ANY_PORT = "tcp://127.0.0.1:*"


@dataclass(frozen=True)
class Line:
    # Also the name of its one node.
    name: str
    article: str
    engine: Engine
    camera: CameraSettings


class Mill:
    """A hub or worker that is started again comes back at the same address."""

    def __init__(self, folder: Path, console_port: int = 0) -> None:
        self.children: dict[str, Child] = {}
        self.console_url = ""
        self._folder = folder
        self._engines = folder / "engines"
        self._hub = HubSettings(folder=folder / "hub", nodes_address=ANY_PORT, console_port=console_port)
        self._worker = WorkerSettings(folder / "worker", self._engines, ANY_PORT)
        self._hub_key = ""

    def office(self) -> AbstractContextManager[Office]:
        return Office.open(self._hub)

    def enrol(self, line: Line) -> None:
        """Comes before the worker starts, which reads its list of nodes once."""
        line.engine.save(self._engines / f"{line.name}.engine")
        key = KeyPair.load_or_create(self._folder / line.name / KEY_FILE).public
        self._worker.nodes[line.name] = key
        with self.office() as office:
            self._hub_key = office.public_key
            office.enrol(line.name, line.name, key)
            office.set_recipe(line.name, line.article, line.engine.id)

    def start_hub(self) -> None:
        hub = self._start("hub", "hub", self._hub)
        self.console_url = hub.announced("console")
        self._hub = msgspec.structs.replace(self._hub, nodes_address=hub.announced("nodes"))

    def start_worker(self) -> None:
        worker = self._start("worker", "worker", self._worker)
        self._worker = msgspec.structs.replace(self._worker, listen=worker.announced("worker"))

    def start_node(self, line: Line) -> None:
        hub = Peer(self._hub.nodes_address, self._hub_key)
        worker = Peer(self._worker.listen, self._worker.keys().public)
        self._start(
            line.name, "node", NodeSettings(self._folder / line.name, self._engines, hub, worker, line.camera)
        )

    def close(self) -> None:
        # The nodes go first, so that their last records find a hub.
        services = [self.children[name] for name in ("hub", "worker") if name in self.children]
        for group in ([child for child in self.children.values() if child not in services], services):
            for child in group:
                child.ask_to_stop()
            for child in group:
                child.stop()

    def _start(self, name: str, command: str, settings: msgspec.Struct) -> Child:
        if name in self.children:
            self.children[name].stop()
        config = self._folder / f"{name}.toml"
        config.write_bytes(msgspec.toml.encode(settings, enc_hook=str))
        self.children[name] = Child(name, command, "--config", str(config))
        return self.children[name]
