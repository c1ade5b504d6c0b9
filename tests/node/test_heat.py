import pytest

from node import heat
from node.heat import HeatWatch


@pytest.fixture
def write(tmp_path, monkeypatch):
    """Writes a file of a made-up machine, which is also all of the PATH."""
    monkeypatch.setenv("PATH", str(tmp_path))

    def write(name, text):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"{text}\n")
        path.chmod(0o755)

    return write


def looked(watch):
    watch.look()
    return watch.alarm


@pytest.mark.parametrize(
    ("kind", "throttles"),
    [
        pytest.param("gpu-balanced", True, id="nano"),
        pytest.param("devfreq-17000000.gpu", True, id="orin"),
        pytest.param("cpufreq-cpu0", True, id="arm-cpu"),
        pytest.param("Processor", True, id="acpi"),
        pytest.param("pwm-fan", False, id="fan"),
        pytest.param("hot-surface-alert", False, id="only-warm"),
    ],
)
def test_only_a_cooling_device_that_cuts_a_clock_raises_the_alarm(tmp_path, write, kind, throttles):
    write("class/thermal/cooling_device0/type", kind)
    write("class/thermal/cooling_device0/cur_state", 0)
    watch = HeatWatch(tmp_path)
    assert looked(watch) is None
    write("class/thermal/cooling_device0/cur_state", 2)
    assert looked(watch) == (f"too hot, and slowed down: {kind}" if throttles else None)
    assert watch.can_tell == throttles


def test_an_intel_core_counts_only_new_throttling_and_the_alarm_outlasts_it(tmp_path, write, monkeypatch):
    counter = "devices/system/cpu/cpu1/thermal_throttle/package_throttle_count"
    write(counter, 40)
    watch = HeatWatch(tmp_path)
    assert looked(watch) is None
    write(counter, 41)
    assert "CPU" in looked(watch)
    assert "CPU" in looked(watch)
    monkeypatch.setattr(heat, "ALARM_HOLDS_S", 0)
    assert looked(watch) is None


@pytest.mark.parametrize(
    ("script", "alarm", "can_tell"),
    [
        pytest.param("echo 'T4, Not Active, Not Active'", None, True, id="cool"),
        pytest.param("echo 'T4, Not Active, Active'", "too hot, and slowed down: T4", True, id="hot"),
        pytest.param("echo 'Orin (nvgpu), [N/A], [N/A]'", None, False, id="jetson"),
        pytest.param("echo 'NVIDIA-SMI has failed'; exit 9", None, False, id="no-driver"),
    ],
)
def test_nvidia_gpus_are_asked(tmp_path, write, script, alarm, can_tell):
    write("nvidia-smi", f"#!/bin/sh\n{script}")
    watch = HeatWatch(tmp_path)
    assert (looked(watch), watch.can_tell) == (alarm, can_tell)
