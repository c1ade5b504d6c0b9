import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import psutil
import pytest

from engines.runtimes.choice import open_device
from engines.runtimes.cpu import CPU
from engines.runtimes.device import DeviceError
from engines.runtimes.graph import Graph
from engines.runtimes.tensorrt import model as model_module
from engines.runtimes.tensorrt import plans as plans_module
from protocol.errors import InputError
from tests.gpu.fake_gpu import FakeGpu
from tests.waiting import eventually

ANY_PICTURE = (1, 1, "rows", "columns")


def _graph():
    """Two inputs, one of them fixed, and two outputs of different sizes."""
    graph = Graph()
    kernels = np.random.default_rng(0).normal(size=(2, 1, 3, 3))
    edges = graph("Relu", graph("Conv", graph("Mul", "picture", "gain"), kernels, strides=[2, 2]))
    outputs = {edges: (1, 2, "down", "across"), graph("ReduceMean", edges): (1, 1, 1, 1)}
    return graph.model({"picture": ANY_PICTURE, "gain": (1,)}, outputs)


GRAPH = _graph()


def assert_right(model, rows=64, columns=96, seed=0, within=1e-4):
    picture = np.random.default_rng(seed).normal(size=(1, 1, rows, columns)).astype(np.float32)
    inputs = picture, np.float32([1.5])
    for got, expected in zip(model(*inputs), CPU.load(GRAPH)(*inputs), strict=True):
        np.testing.assert_allclose(got, expected, atol=within, strict=True)


def is_gone(process_id):
    try:
        return psutil.Process(process_id).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.parametrize(
    ("version", "on_python_36"),
    [("8.0.1.6", True), ("8.2.1.8", True), ("8.5.2.2", False), ("10.3.0", False), ("11.0.0", False)],
)
def test_each_generation_gives_the_cpus_answers_in_both_precisions(tmp_path, request, version, on_python_36):
    gpu = FakeGpu(tmp_path, version, *(request.getfixturevalue("python_36") if on_python_36 else ()))
    with gpu.open() as device:
        half, full = device.precisions()
        assert (half.name, device.name) == tuple(
            f"TensorRT {version} on Fake GPU, {precision}" for precision in ("FP16", "float32")
        )
        for seed, (rows, columns) in enumerate([(64, 96), (320, 128), (32, 32)]):
            assert_right(full.load(GRAPH), rows, columns, seed)
            assert_right(half.load(GRAPH), rows, columns, seed, within=0.05)
    assert gpu.builds() == ["float32", "fp16"]


def test_threads_get_their_own_answers_and_one_copies_while_another_computes(gpu):
    gpu.suffer("await-another-copy-once")
    with gpu.open() as device, ThreadPoolExecutor(6) as pool:
        model = device.load(GRAPH)
        list(pool.map(lambda seed: assert_right(model, 32 + 8 * seed, 64, seed), range(24)))
    assert [event for _, event in gpu.journal()] == ["build float32", "overlap"]


def test_plans_are_built_once_for_each_gpu_and_again_if_damaged(gpu):
    def builds_after_a_run():
        with gpu.open() as device:
            for columns in (64, 1100, 64, 2000, 1500):
                assert_right(device.load(GRAPH), 32, columns)
        return len(gpu.builds())

    assert builds_after_a_run() == 2
    assert builds_after_a_run() == 2
    plan = min(gpu.plans.iterdir())
    plan.write_bytes(plan.read_bytes()[:-9])
    assert builds_after_a_run() == 3
    gpu.suffer("refuse-plan-once")
    assert builds_after_a_run() == 4
    gpu.suffer("other-gpu")
    assert builds_after_a_run() == 6


def test_a_build_clears_out_the_oldest_plans_and_what_a_power_cut_left(gpu, monkeypatch):
    monkeypatch.setattr(plans_module, "MOST_KEPT_PLANS", 2)
    (gpu.plans / ".building-cut").mkdir(parents=True)
    for used_s, name in enumerate([".building-cut", "older.plan", "newer.plan"]):
        (gpu.plans / name).touch()
        os.utime(gpu.plans / name, (used_s, used_s))
    with gpu.open() as device:
        assert_right(device.load(GRAPH))
    kept = {path.name for path in gpu.plans.iterdir()}
    assert len(kept) == 2
    assert "newer.plan" in kept


def test_a_wider_plan_in_fp16_that_answers_otherwise_gives_way_to_float32(gpu):
    with gpu.open() as device:
        model = device.precisions()[0].load(GRAPH)
        assert_right(model, within=0.05)
        gpu.suffer("wrong-fp16")
        assert_right(model, 32, 2000)
    assert gpu.builds() == ["fp16", "fp16", "float32"]


def test_work_is_redone_after_one_failure_and_refused_after_two(gpu):
    with gpu.open() as device:
        model = device.load(GRAPH)
        for fault in ("out-of-memory-once", "crash-once", "refuse-run-once"):
            gpu.suffer(fault)
            assert_right(model)
            assert not (gpu.folder / fault).exists()
        gpu.suffer("refuse-run")
        with pytest.raises(DeviceError, match=r"launch failure.*could not run the plan"):
            assert_right(model)
        gpu.recover("refuse-run")
        assert_right(model)
    assert len(gpu.builds()) == 1


def test_a_hung_runner_is_killed_and_all_that_it_held_is_redone(gpu, monkeypatch):
    with gpu.open() as device, ThreadPoolExecutor(5) as pool:
        model = device.load(GRAPH)
        assert_right(model)
        gpu.suffer("hang-once")
        with monkeypatch.context() as patch:
            patch.setattr(model_module, "RUN_PATIENCE_S", 2)
            calls = [pool.submit(assert_right, model, seed=seed) for seed in range(5)]
            [hung] = eventually(lambda: [process for process, event in gpu.journal() if event == "hanging"])
        for call in calls:
            call.result()
        assert is_gone(hung)


def test_a_failed_build_says_why_and_is_not_repeated_for_each_frame(gpu):
    gpu.suffer("refuse-build")
    with gpu.open() as device:
        for _ in range(3):
            with pytest.raises(DeviceError, match="Could not find any implementation"):
                assert_right(device.load(GRAPH))
    assert len(gpu.builds()) == 1
    assert not list(gpu.plans.iterdir())


def test_an_operator_that_tensorrt_lacks_is_named(gpu):
    graph = Graph()
    places = graph("Cast", graph("NonZero", "values"), to=1)
    with gpu.open() as device, pytest.raises(DeviceError, match="No importer registered for op: NonZero"):
        device.load(graph.model({"values": (4,)}, {places: (1, "count")}))(np.ones(4, np.float32))


def test_a_build_that_takes_too_long_leaves_no_process(gpu, monkeypatch):
    monkeypatch.setattr(plans_module, "BUILD_PATIENCE_S", 1)
    gpu.suffer("hang-in-build")
    before = psutil.Process().children()
    with gpu.open() as device, ThreadPoolExecutor(1) as pool:
        call = pool.submit(assert_right, device.load(GRAPH))
        assert "building" in eventually(lambda: device.busy_with)
        with pytest.raises(DeviceError, match="no answer in 1 s"):
            call.result()
        assert device.busy_with is None
    assert psutil.Process().children() == before


def test_a_runner_in_the_middle_of_a_build_dies_with_its_parent(gpu):
    gpu.suffer("hang-in-build")
    script = (
        "import sys, pathlib, numpy as np; from engines.runtimes.choice import open_device\n"
        "with open_device('tensorrt', *map(pathlib.Path, sys.argv[1:])) as device:\n"
        "    device.load(sys.stdin.buffer.read())(np.ones((1, 1, 32, 32)), np.ones(1))"
    )
    with subprocess.Popen(
        [sys.executable, "-c", script, gpu.python, gpu.plans], stdin=subprocess.PIPE
    ) as parent:
        parent.stdin.write(GRAPH)
        parent.stdin.close()
        eventually(lambda: len(gpu.journal()) == 2)
        runners = psutil.Process(parent.pid).children()
        parent.kill()
    assert len(runners) == 2
    eventually(lambda: all(is_gone(runner.pid) for runner in runners))


def test_a_gpu_without_fp16_offers_only_float32(gpu):
    gpu.suffer("no-fp16")
    with gpu.open() as device:
        assert device.precisions() == [device]


def test_a_gpu_that_cannot_be_had_is_an_error_and_never_the_cpu(gpu):
    gpu.suffer("no-gpu")
    with pytest.raises(InputError, match=r"tensorrt cannot be used.*no CUDA-capable device"), gpu.open():
        pass
    with (
        pytest.raises(InputError, match=r"cannot start .*absent"),
        open_device("tensorrt", gpu.folder / "absent"),
    ):
        pass


def test_naming_tensorrts_python_and_forgetting_the_device_is_an_error(gpu):
    with pytest.raises(InputError, match="the device is cpu"), open_device("cpu", gpu.python):
        pass
