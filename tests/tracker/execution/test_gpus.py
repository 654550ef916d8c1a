"""Channels and leases, on a made-up inventory."""

import json
import os
import subprocess
import sys
import threading

import pytest

from regtrack.support.errors import InputError
from regtrack.tracker.builds.nvml import inventory
from regtrack.tracker.execution.local.leases import GpuPool
from regtrack.tracker.model.machine import Gpu
from tests.support.wheels import make_wheel, torch_wheel
from tests.support.world import ROOT, outcomes

INVENTORY = [Gpu(str(n), f"GPU-{n}", "H100", busy=n == 0) for n in range(4)]
BOXES = {
    "V100 on 13.0": ("V100", 70, 13000, 0, "cu126"),
    "V100 on 12.2": ("V100", 70, 12020, 0, "cu126"),
    "A100 with MIG on 12.4": ("A100", 80, 12040, 3, "cu126"),
    "H100 on 12.2": ("H100", 90, 12020, 0, "cu126"),
    "H100 on 13.2": ("H100", 90, 13020, 0, "cu130"),
    "Blackwell on 12.8": ("B200", 100, 12080, 0, "cu128"),
    "Blackwell on 13.0": ("RTX 5090", 120, 13000, 0, "cu130"),
}
CUDA = """
from .version import __version__
class cuda:
    used = False
    is_available = lambda: True
    device_count = lambda: 2
    is_initialized = lambda: cuda.used
    memory_stats = lambda index: {"allocation.all.allocated": 1}
    get_device_name = lambda index: "H100"
    get_arch_list = lambda: ["sm_90"]
    fault = None  # as on a real card, it is raised only by the next call that waits
    def synchronize(index):
        if cuda.fault:
            raise RuntimeError(cuda.fault)
"""


SHOW = """import os, json, torch
names = "CUDA_VISIBLE_DEVICES", "CUDA_DEVICE_ORDER", "REGTRACK_DEVICE"
print(json.dumps([*map(os.getenv, names)]), flush=True)
"""


def shown(box, result):
    return json.loads(box.run("log", result["trial"]).stdout)


@pytest.fixture(autouse=True)
def _all_visible(monkeypatch):
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)


@pytest.fixture(scope="session")
def nvml(tmp_path_factory):
    library = tmp_path_factory.mktemp("nvml") / "libnvidia-ml.so.1"
    source = ROOT / "tests" / "support" / "nvml.c"
    subprocess.run(["gcc", "-shared", "-fPIC", "-o", library, source], check=True)
    return library.parent


def fit(world, name, capability, cuda, slices):
    values = {"NAME": name, "CAPABILITY": capability, "CUDA": cuda, "SLICES": slices}
    world.env |= {f"BOX_{key}": str(value) for key, value in values.items()}
    world.env["BOX_CARDS"] = "1" if slices else "2"


@pytest.fixture
def box(world, nvml):
    """Read through the real nvidia-ml-py."""
    world.env["LD_LIBRARY_PATH"] = str(nvml)
    fit(world, "H100", 90, 13020, 0)
    version = "__version__ = '2.12.0'\ngit_version = 'abc'\ncuda = '13.0'\n"
    world.release("2.12.0", files={"torch/__init__.py": CUDA, "torch/version.py": version})
    return world


def serve(box, index, days):
    for channel, day in days:
        wheel = torch_wheel(box.folder / "wheels", f"2.17.0.dev{day}+{channel}")
        index.add(wheel.name, wheel, channel=channel)
    box.env["REGTRACK_NIGHTLY_INDEX"] = index.url + "/whl/nightly/{channel}"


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
    use = "torch.cuda.used = True"
    child = (
        f"import multiprocessing as m\ndef f(): {use}\np = m.Process(target=f)\np.start(); p.join()"
    )
    for name, body in {"uses": use, "ignores": "", "forks": child}.items():
        box.repro(name, SHOW + body)
    uses, ignores, forks = box.results("uses", "ignores", "forks", "--device", "cuda")
    assert (uses["device"], ignores["device"], forks["device"]) == ("cuda", "cpu", "cuda")
    assert shown(box, uses)[1:] == ["PCI_BUS_ID", "cuda"] and shown(box, uses)[0].isdigit()
    (on_cpu,) = box.results("ignores", "--device", "cpu")
    assert shown(box, on_cpu)[::2] == ["", "cpu"]


def test_a_fault_in_the_last_kernel_is_no_pass(box):
    box.repro("mine", SHOW + "torch.cuda.used = True\ntorch.cuda.fault = 'CUDA error: misaligned'")
    (result,) = box.results("mine", "--device", "cuda")
    assert result["outcome"] == "bug" and "misaligned" in result["failure"]


def test_a_script_that_chooses_a_gpu_stays_within_its_lease(box):
    body = """
        import os, torch
        os.environ["CUDA_VISIBLE_DEVICES"] = "0"
        os.system("echo $CUDA_VISIBLE_DEVICES")
    """
    box.repro("mine", body)
    assert shown(box, *box.results("mine", "--device", "cuda", "--gpus", "1")) == 1


def test_with_fixes_inductor_compiles_in_the_process_that_has_them(box):
    box.env["REGTRACK_FIXES"] = str(box.write("own/cure.py", "def plan(): return []").parent)
    box.repro("mine", "import os, torch\nprint(os.getenv('TORCHINDUCTOR_COMPILE_THREADS', 0))")
    stock, fixed = box.results("mine", "--device", "cuda", "--fix", "cure", "--compare-fixes")
    assert (shown(box, stock), shown(box, fixed)) == (0, 1)


def test_a_search_is_only_as_wide_as_the_gpus(box):
    box.repro("mine")
    code = """
        from regtrack import Session
        from regtrack.tracker.catalog.repro import load_repro
        from regtrack.tracker.model.request import Request
        from pathlib import Path
        with Session(jobs=8)._bench() as parts:
            repro = load_repro(Path("mine/mine.py"))
            print([parts.trials.width(Request(repro, each)) for each in ("cpu", "cuda")])
    """
    command = [sys.executable, box.write("widths.py", code)]
    assert json.loads(subprocess.check_output(command, cwd=box.folder, env=box.env)) == [8, 2]


def test_ablate_tries_the_other_device(box):
    body = "on = os.environ['REGTRACK_DEVICE']\ntorch.cuda.used = on == 'cuda'\n"
    box.repro("mine", SHOW + body + "assert on == 'cpu'")
    found = box.json("ablate", "mine", "--device", "cuda", code=None)
    assert {rung["name"]: rung["outcome"] for rung in found["rungs"]}["on cpu"] == "pass"


def test_a_slice_of_mig_is_leased_by_its_name(box):
    fit(box, "A100", 90, 13000, 3)
    box.repro("mine", SHOW)
    assert shown(box, *box.results("mine", "--device", "cuda"))[0] == "MIG-100"


def test_a_build_without_code_for_the_card_is_no_outcome(box):
    fit(box, "V100", 70, 13000, 0)
    box.repro("mine", SHOW)
    done = box.run("run", "mine", "--device", "cuda", code=None)
    assert done.returncode and "sm_70" in done.stdout + done.stderr
    assert box.json("show", "mine")["trials"] == []


@pytest.mark.parametrize("name", BOXES)
def test_the_channel_suits_the_card_and_the_driver(box, index, name):
    *hardware, wanted = BOXES[name]
    fit(box, *hardware)
    serve(box, index, [(c, "20261201") for c in ("cpu", "cu118", "cu126", "cu128", "cu130")])
    assert f"+{wanted}" in box.run("builds", "add", "nightly").stdout


def test_a_channel_that_has_stopped_is_passed_over(box, index):
    serve(box, index, [("cpu", "20261201"), ("cu132", "20260301"), ("cu130", "20261201")])
    assert "+cu130" in box.run("builds", "add", "nightly").stdout
    assert "+cpu" in box.run("builds", "add", "nightly", "--channel", "cpu").stdout


def test_a_range_takes_the_channel_that_covers_it(box, index):
    days = [("cu132", "20261203"), *(("cu130", f"2026120{day}") for day in (1, 2, 3))]
    serve(box, index, days)
    box.repro("mine")
    found = box.json("bisect", "mine", "--start", "2026-12-01", "--end", "2026-12-03", code=1)
    assert {each["torch"][-5:] for each in found["evidence"]} == {"cu130"}


def test_a_cached_cpu_build_is_not_the_default_on_a_gpu_box(box, index):
    box.release("2.11.0+cpu")
    box.run("builds", "add", next(box.releases.glob("*2.11.0*")))
    box.repro("mine", SHOW)
    assert box.results("mine")[0]["torch"] == "2.12.0"


def test_a_companion_comes_from_the_builds_own_index(world, index):
    serve(world, index, [("cpu", "20261201"), ("cpu", "20261202")])
    for day in ("20261130", "20261201"):
        files, pin = {"torchvision/__init__.py": f"DAY = {day}"}, [f"torch==2.17.0.dev{day}"]
        wheel = make_wheel(world.folder / "w", "torchvision", f"0.32.0.dev{day}+cpu", files, pin)
        index.add(wheel.name, wheel)
    body = "import torchvision\nassert torchvision.DAY == 20261201"
    world.repro("mine", body, dependencies=["torch", "torchvision"])
    has, lacks = world.results("mine", "--torch", "2026-12-01", "--torch", "2026-12-02")
    assert (has["outcome"], lacks["outcome"]) == ("pass", "skip")
    assert "torchvision" in lacks["failure"]


def test_the_variables_of_a_gpu_box_reach_a_trial(world, session, monkeypatch):
    world.release("2.12.0")
    names = ["TRITON_PTXAS_PATH", "HF_HOME"]
    for name in names:
        monkeypatch.setenv(name, str(world.folder))
    world.repro("mine", f"import os\nassert os.environ.keys() >= {set(names)}")
    assert outcomes(session.run("mine")) == ["pass"]


def test_the_gpu_checks_say_why_they_cannot_run(box):
    box.env["BOX_CARDS"] = "0"
    assert "GPU" in box.refuses("doctor", "--gpu", code=3)


@pytest.mark.gpu
@pytest.mark.skipif(not inventory().gpus, reason="needs an NVIDIA GPU")
def test_the_gpu_checks_pass_on_hardware(real):
    torch = ["--torch", own] if (own := os.environ.get("REGTRACK_TEST_TORCH")) else []
    assert len(real.json("doctor", "--gpu", *torch)["checks"]) >= 8


def test_an_old_driver_holds_back_only_what_runs_on_the_gpu(box, index):
    fit(box, "H100", 90, 12080, 0)
    serve(box, index, [("cu126", "20260908"), ("cu130", "20261230"), ("cpu", "20261230")])
    box.repro("mine", "import torch")
    for device, build in (("cpu", "20261230+cpu"), ("cuda-sim", "20261230+cu130")):
        (result,) = box.results("mine", "--torch", "nightly", "--device", device)
        assert result["torch"].endswith(build)
    said = box.run("builds", "add", "nightly").stderr
    assert "up to 2.17.0.dev20261230" in said and "driver 580" in said
    assert "driver 580" in box.refuses("builds", "add", "2026-12-30")
