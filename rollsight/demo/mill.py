"""Sets up a hub, workers and their nodes in one folder, as an engineer would, and starts them."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path

import msgspec
from msgspec.structs import replace

from engines.bundle import Engine
from hub.changes import TERMINAL
from hub.engine_store import add_engine
from hub.office import Office
from hub.settings import HubSettings
from node.pieces.settings import PieceSettings
from node.settings import KEY_FILE, CameraSettings, NodeSettings, Peer, WorkerSettings
from protocol.config import Settings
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
    pieces: PieceSettings | None = None


class Mill:
    """Start the hub first, then the workers. Each that is started again comes back at the same address."""

    def __init__(self, folder: Path, console_port: int = 0, workers: Sequence[str] = ("worker",)) -> None:
        self.folder = folder.absolute()
        self.children: dict[str, Child] = {}
        self.console_url = ""
        self.addresses = dict.fromkeys(("hub", *workers), ANY_PORT)
        self._workers = workers
        self._engines = self.folder / "engines"
        self._hub = HubSettings(folder=self.folder / "hub", console_port=console_port)
        self._keys = {name: self._key_of(name) for name in workers}
        with self.office() as office:
            self._keys["hub"] = office.public_key
            for name in workers:
                office.enrol_worker(name, self._keys[name])

    def office(self) -> AbstractContextManager[Office]:
        return Office.open(self._hub)

    def enrol(self, line: Line) -> None:
        line.engine.save(self._engines / f"{line.name}.engine")
        if line.pieces:
            # The hub reads a recipe's material from its own copy of the engine.
            self.upload(line)
        with self.office() as office:
            office.enrol(line.name, line.name, self._key_of(line.name))
            office.set_recipe(line.name, line.article, line.engine.id)

    def upload(self, line: Line) -> None:
        with self.office() as office, (self._engines / f"{line.name}.engine").open("rb") as file:
            add_engine(office, TERMINAL, file, line.article)

    def start_hub(self) -> None:
        hub = self.start("hub", "hub", replace(self._hub, nodes_address=self.addresses["hub"]))
        self.console_url = hub.announced("console")
        self.addresses["hub"] = hub.announced("nodes")
        self._configure("hub", replace(self._hub, nodes_address=self.addresses["hub"]))

    def start_worker(self, name: str = "worker") -> None:
        settings = WorkerSettings(
            state=self.folder / name,
            engines=self._engines,
            hub=self.peer(name, "hub"),
            listen=self.addresses[name],
        )
        self.addresses[name] = self.start(name, "worker", settings).announced("worker")
        self._configure(name, replace(settings, listen=self.addresses[name]))

    def start_node(self, line: Line) -> None:
        settings = NodeSettings(
            state=self.folder / line.name,
            engines=self._engines,
            hub=self.peer(line.name, "hub"),
            workers=tuple(self.peer(line.name, worker) for worker in self._workers),
            camera=line.camera,
            pieces=line.pieces,
        )
        self.start(line.name, "node", settings)

    def peer(self, caller: str, called: str) -> Peer:
        return Peer(self.addresses[called], self._keys[called])

    def start(self, name: str, command: str, settings: Settings) -> Child:
        if name in self.children:
            self.children[name].stop()
        self.children[name] = self.spawn(name, command, "--config", str(self._configure(name, settings)))
        return self.children[name]

    def spawn(self, name: str, *arguments: str) -> Child:
        return Child(name, *arguments)

    def close(self) -> None:
        # The nodes go first, so that their last records find a hub.
        services = [child for name, child in self.children.items() if name in self.addresses]
        for group in ([child for child in self.children.values() if child not in services], services):
            for child in group:
                child.ask_to_stop()
            for child in group:
                child.stop()

    def _configure(self, name: str, settings: Settings) -> Path:
        config = self.folder / f"{name}.toml"
        config.write_bytes(msgspec.toml.encode(settings, enc_hook=str))
        return config

    def _key_of(self, name: str) -> str:
        return KeyPair.load_or_create(self.folder / name / KEY_FILE).public
