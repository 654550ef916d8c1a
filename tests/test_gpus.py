"""Channels and leases, on a made-up inventory."""

import json
import threading

import pytest

from regtrack.execution.local.leases import GpuPool
from regtrack.model.machine import Gpu
from regtrack.support.errors import InputError
from tests.support.wheels import torch_wheel

INVENTORY = [Gpu(str(n), f"GPU-{n}", "H100", busy=n == 0) for n in range(4)]
SMI = """#!/bin/sh
case "$1" in
  --query*) printf '0, GPU-a, 70000, 80000, 99, H100\\n1, GPU-b, 0, 80000, 0, H100\\n' ;;
  *) echo "| NVIDIA-SMI 580  CUDA Version: 13.2 |" ;;
esac
"""
CUDA = """
from .version import __version__
class cuda:
    used = False
    is_available = lambda: True
    device_count = lambda: 2
    is_initialized = lambda: cuda.used
    memory_stats = lambda index: {"allocation.all.allocated": 1}
    get_device_name = lambda index: "H100"
"""


@pytest.fixture(autouse=True)
def _all_visible(monkeypatch):
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)


@pytest.fixture
def box(world):
    world.write("bin/nvidia-smi", SMI).chmod(0o755)
    world.env["PATH"] = f"{world.folder / 'bin'}:{world.env['PATH']}"
    return world


def test_idle_gpus_are_leased_once_each_and_trials_wait_for_them(tmp_path):
    pool, stop = GpuPool(lambda: INVENTORY, None, tmp_path), threading.Event()
    with pool.lease(2, stop) as pair, pool.lease(1, stop) as single:
        assert [gpu.index for gpu in pair + single] == ["1", "2", "3"]
        stop.set()
        with GpuPool(lambda: INVENTORY, None, tmp_path).lease(1, stop) as waited:
            assert waited == []
    with pool.lease(1, stop) as again:
        assert again == [INVENTORY[1]]


def test_only_the_named_and_visible_gpus_are_used(tmp_path, monkeypatch):
    with GpuPool(lambda: INVENTORY, ["2", "3"], tmp_path).lease(2, threading.Event()) as gpus:
        assert gpus == INVENTORY[2:]
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "1")
    with pytest.raises(InputError, match="no GPU 2"):
        GpuPool(lambda: INVENTORY, ["2"], tmp_path)


def test_the_device_stored_is_the_one_really_used(box):
    version = "__version__ = '2.12.0'\ngit_version = 'abc'\ncuda = '13.0'\n"
    box.release("2.12.0", files={"torch/__init__.py": CUDA, "torch/version.py": version})
    show = (
        "import os, json, torch\nprint(json.dumps([os.getenv('CUDA_VISIBLE_DEVICES'),"
        " os.getenv('REGTRACK_DEVICE')]))\n"
    )
    box.repro("uses", show + "torch.cuda.used = True")
    box.repro("ignores", show)
    uses, ignores = box.results("uses", "ignores", "--device", "cuda")
    assert (uses["device"], ignores["device"]) == ("cuda", "cpu")
    assert json.loads(box.run("log", uses["trial"]).stdout) == ["GPU-b", "cuda"]
    (on_cpu,) = box.results("ignores", "--device", "cpu")
    assert json.loads(box.run("log", on_cpu["trial"]).stdout) == ["", "cpu"]


def test_the_channel_is_the_best_current_one_that_the_driver_runs(box, index):
    days = {"cpu": "20261201", "cu134": "20261201", "cu132": "20260301", "cu130": "20261201"}
    for channel, day in days.items():
        wheel = torch_wheel(box.folder / "wheels", f"2.17.0.dev{day}+{channel}")
        index.add(wheel.name, wheel, channel=channel)
    box.env["REGTRACK_NIGHTLY_INDEX"] = index.url + "/whl/nightly/{channel}"
    assert "+cu130" in box.run("builds", "add", "nightly").stdout
    assert "+cpu" in box.run("builds", "add", "nightly", "--channel", "cpu").stdout
