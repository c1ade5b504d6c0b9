"""A node on the fake GPU, as its hub sees it."""

import functools
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from threading import Event

from node import premises
from node.heat import HeatWatch
from node.services import run_node
from node.settings import CameraSettings, NodeSettings, Peer
from node.sources.simulated import Simulation
from protocol.messages import Status, ToHub, Wanted
from protocol.recipe import Recipe
from protocol.signing import Signer
from protocol.sockets import Listener
from tests.waiting import eventually


def test_its_status_names_the_gpu_and_the_heat(gpu, quick_engine, tmp_path, monkeypatch):
    cooler = tmp_path / "class/thermal/cooling_device0"
    cooler.mkdir(parents=True)
    (cooler / "type").write_text("gpu-balanced\n")
    (cooler / "cur_state").write_text("3\n")
    monkeypatch.setattr(premises, "HeatWatch", functools.partial(HeatWatch, tmp_path))
    quick_engine.save(tmp_path / "plain.engine")
    signer, stopping = Signer(b"1" * 32), Event()
    wanted = Wanted(Recipe("plain", 1, quick_engine.id), signer.sign_engine(quick_engine.id))
    hub = Listener.bind("tcp://127.0.0.1:*", ToHub, signer.link_keys, lambda _: "loom")
    settings = NodeSettings(
        state=tmp_path / "state",
        engines=tmp_path,
        hub=Peer(hub.address, signer.link_keys.public),
        device="tensorrt",
        tensorrt_python=gpu.python,
        camera=CameraSettings(0.25, Simulation(seed=7, width_px=768, flaws_per_frame=0)),
    )

    def status_once_moving():
        heard = hub.receive(0.1)
        if heard and isinstance(heard.message, Status):
            hub.reply(heard, wanted)
            return heard.message.speed_m_per_min and heard.message
        return None

    with closing(hub), ThreadPoolExecutor(1) as thread:
        running = thread.submit(run_node, settings, stopping)
        try:
            status = eventually(status_once_moving)
        finally:
            stopping.set()
        running.result()
    assert status.device == "TensorRT 8.2.1.8 on Fake GPU, FP16"
    assert "too hot, and slowed down: gpu-balanced" in status.alarms
