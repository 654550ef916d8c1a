"""What happens inside and around one trial."""

import json
import os
import random
import signal
from pathlib import Path

import psutil
import pytest

from tests.support.world import SIGNATURE, WORK, wait_for

SLEEPER = """
    import os, subprocess, sys, time
    child = subprocess.Popen(["sleep", "300"], start_new_session=True)
    open({path!r} + "~", "w").write(f"{{os.getpid()}} {{child.pid}}")
    os.rename({path!r} + "~", {path!r})
    time.sleep({seconds})
"""


@pytest.fixture(autouse=True)
def _one_release(world):
    world.release("2.12.0", "bug")


def gone(pids):
    def alive(pid):
        try:
            return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    return not any(alive(int(pid)) for pid in pids.read_text().split())


@pytest.mark.parametrize("mode", [[], ["--cold"]], ids=["warm", "cold"])
def test_each_way_of_ending_is_classified(world, mode):
    scripts = {
        "passes": ("import torch", "pass"),
        "exits_zero": ("import sys; sys.exit(0)", "pass"),
        "matches": (WORK, "bug"),
        "wrapped": (
            "import torch\ntry: torch.work()\nexcept ValueError: raise OSError from None",
            "bug",
        ),
        "prints_the_error": ("print('ValueError: size u3'); raise SystemExit(1)", "other"),
        "segfaults": ("import ctypes; ctypes.string_at(0)", "other"),
        "leaves_early": ("import os; os._exit(0)", "pass"),
        "reads_stdin": ("input()", "other"),
        "floods": ("for _ in range(400): print('x' * 100_000)", "pass"),
        "skips": ("import unittest; raise unittest.SkipTest('no')", "skip"),
    }
    for name, (body, _) in scripts.items():
        world.repro(name, body, SIGNATURE)
    world.repro("crash", scripts["segfaults"][0], 'signature = { signal = "SIGSEGV" }')
    world.repro("hang", "while True: pass", "timeout = 2", "signature = { hang = true }")
    world.repro("slow", "import time; time.sleep(99)", "timeout = 2", SIGNATURE)
    expected = {name: outcome for name, (_, outcome) in scripts.items()}
    expected |= {"crash": "bug", "hang": "bug", "slow": "other"}
    results = {result["repro"]: result for result in world.results(*expected, *mode)}
    assert {name: result["outcome"] for name, result in results.items()} == expected
    assert {result["mode"] for result in results.values()} == {"cold" if mode else "warm"}
    assert len(world.run("log", results["floods"]["trial"]).stdout) < 300_000


def test_a_script_without_a_signature(world):
    scripts = {
        "import missing_module": "other",
        "import torch; torch.new_api": "other",
        "raise MemoryError": "other",
        "raise AssertionError('Torch not compiled with CUDA enabled')": "skip",
        "assert 1 == 2": "bug",
    }
    paths = [world.write(f"s{n}.py", body) for n, body in enumerate(scripts)]
    assert world.outcomes(*paths) == list(scripts.values())


def test_memory_is_capped_over_the_tree_but_address_space_is_not(world):
    hog = "import os, time\nos.fork()\ndata = b'x' * 200_000_000\ntime.sleep(60)"
    world.repro("hog", hog)
    world.repro("reserves", "import mmap; mmap.mmap(-1, 2**31)")
    hogged, reserved = world.results("hog", "reserves", "--memory", "300MB")
    assert (hogged["outcome"], reserved["outcome"]) == ("other", "pass")
    assert "memory cap" in hogged["failure"]


def test_only_declared_and_machine_variables_reach_a_trial(world):
    world.env |= {"HF_TOKEN": "s", "TRITON_OTHER_HOME": "/x", "NCCL_DEBUG": "INFO"}
    body = (
        "import os, json; print(json.dumps(dict(os.environ)))\nimport importlib.util as u\nassert"
        " not u.find_spec('typer') and not u.find_spec('regtrack')"
    )
    world.repro("mine", body, 'env = { A = "1" }')
    (result,) = world.results("mine", "--env", "B=2")
    stored = world.json("log", result["trial"])
    seen = json.loads(stored["log"])
    assert result["outcome"] == "pass"
    assert not seen.keys() & {"HF_TOKEN", "TRITON_OTHER_HOME"}
    assert [seen[name] for name in ("A", "B", "NCCL_DEBUG", "REGTRACK_DEVICE")] == [
        "1",
        "2",
        "INFO",
        "cpu",
    ]
    assert stored["details"]["env"]["NCCL_DEBUG"] == "INFO"


def test_missing_goes_by_revision_and_variables(world):
    world.repro()
    assert len(world.results("mine", "--missing")) == 1
    world.repro("mine", WORK, 'title = "Renamed"')
    assert world.results("mine", "--missing") == []
    assert len(world.results("mine", "--missing", "--env", "A=1")) == 1
    world.repro("mine", WORK + "print()")
    assert len(world.results("mine", "--missing")) == 1


def test_keep_keeps_the_working_folder(world):
    world.repro("mine", "open('made.txt', 'w').write('x')")
    (kept,) = world.results("mine", "--keep")
    world.results("mine")
    assert Path(kept["kept"], "work", "made.txt").read_text() == "x"
    assert not any((world.home / "work").iterdir())
    assert not (world.folder / "made.txt").exists()


def test_stray_processes_end_with_the_trial(world):
    pids = world.outside / "pids"
    world.repro("mine", SLEEPER.format(path=str(pids), seconds=0))
    assert world.outcomes("mine") == ["pass"]
    assert gone(pids)


@pytest.mark.parametrize(("number", "code"), [(signal.SIGINT, 130), (signal.SIGKILL, -9)])
def test_interrupting_ends_the_tree_and_keeps_finished_trials(world, number, code):
    pids = world.outside / "pids"
    world.repro("first")
    world.repro("second", SLEEPER.format(path=str(pids), seconds=300))
    with world.start("run", "first", "second", "-j", "1") as process:
        wait_for(pids.exists)
        process.send_signal(number)
        assert "Traceback" not in process.communicate()[1]
    assert process.returncode == code
    wait_for(lambda: gone(pids))
    assert [len(world.json("show", name)["trials"]) for name in ("first", "second")] == [1, 0]


def test_a_dead_warm_parent_is_replaced_and_no_trial_is_blamed(world):
    kill = (
        "import os\nstat = open(f'/proc/{os.getppid()}/stat').read().split()\n"
        "os.kill(int(stat[3]), 9)"
    )
    show = "import os\nprint(open(f'/proc/{os.getppid()}/stat').read().split()[3], flush=True)\n"
    world.repro("a_killer", show + kill)
    world.repro("b_after", show)
    results = world.results("a_killer", "b_after", "-j", "1")
    assert len({world.run("log", result["trial"]).stdout for result in results}) == 2
    assert [(r["outcome"], r["mode"]) for r in results] == [("pass", "warm")] * 2


def test_forked_trials_get_their_own_seeds(world):
    names = [world.repro(f"r{n}", "import random; print(random.random())").stem for n in range(3)]
    results = world.results(*names)
    assert {result["mode"] for result in results} == {"warm"}
    for result in results:  # Python reseeds a fork by itself, but not with the seed that is stored
        drawn = float(world.run("log", result["trial"]).stdout)
        assert drawn == random.Random(result["seed"]).random()
    assert len({result["seed"] for result in results}) == 3


def test_cold_is_chosen_where_warm_could_differ(world):
    world.repro("sets", "import os\nos.environ['A'] = '1'\nimport torch")
    world.repro("spawns", "import subprocess")
    world.repro("declares", "", 'env = { A = "1" }')
    world.repro("asks", "", "cold = true")
    world.repro("reads", "import os\nos.environ.get('A')")
    world.repro("plain", "")
    results = world.results("sets", "spawns", "declares", "asks", "reads", "plain")
    assert [result["mode"] for result in results] == ["cold"] * 4 + ["warm"] * 2


def test_repeats_run_cold_and_show_flakiness(world):
    world.repro("mine", "import random\nassert random.random() < 0.5")
    batch = world.json("run", "mine", "--repeat", "24")
    assert {result["mode"] for result in batch["results"]} == {"cold"}
    assert 0 < batch["flaky"][0]["failures"] < 24


def test_needs_and_devices(world):
    world.repro("gpu", WORK, 'needs = ["cuda", "triton"]')
    world.repro("newer", WORK, 'needs = ["torch>=2.13"]')
    world.repro("met", WORK, 'needs = ["torch>=2.12"]')
    results = world.results("gpu", "newer", "met")
    assert [result["outcome"] for result in results] == ["skip", "skip", "bug"]
    assert "cuda" in results[0]["failure"].lower() and "2.13" in results[1]["failure"]
    assert "CUDA was asked for" in world.refuses("run", "newer", "--device", "cuda")


def test_dependencies_are_installed_beside_the_build(world):
    world.repro(
        "has", "import sidecar; assert sidecar.VALUE == 7", dependencies=["torch", "sidecar"]
    )
    world.repro("lacks", "import sidecar")
    world.repro("cannot", "", dependencies=["sidecar>5"])
    assert world.outcomes("has", "lacks", "cannot") == ["pass", "other", "skip"]


def test_another_torch_beside_the_script_is_an_error(world):
    world.write("shadow/torch.py", "__version__ = '0.1'")
    script = world.write("shadow/s.py", "import torch")
    assert "loaded torch 0.1" in world.refuses("run", script, code=3)
    assert world.json("show", script)["trials"] == []


def test_ranks_are_judged_by_the_first_to_fail(world):
    body = """
        import os, time, torch
        assert os.environ["WORLD_SIZE"] == "2" and os.environ["MASTER_ADDR"] == "127.0.0.1"
        if os.environ["RANK"] == "1":
            torch.work()
        time.sleep(0.5)
        raise ConnectionError("peer lost")
    """
    world.repro("mine", body, "ranks = 2", SIGNATURE)
    (result,) = world.results("mine")
    assert result["outcome"] == "bug"
    assert world.json("log", result["trial"])["failure"]["rank"] == 1


def test_exec_passes_input_output_and_exit_code(world):
    code = "import torch; print(torch.__version__, input()); raise SystemExit(7)"
    done = world.run("exec", "--torch", "2.12", "--", "python", "-c", code, code=7, stdin="hi\n")
    assert done.stdout == "2.12.0 hi\n"


def test_git_bisect_exit_codes(world):
    world.release("2.13.0", "pass")
    world.release("2.14.0", "other")
    world.release("2.15.0", "unimportable")
    world.repro("mine", WORK, SIGNATURE)
    for version, code in {"2.12": 1, "2.13": 0, "2.14": 125, "2.15": 125, "9.9": 128}.items():
        world.run("run", "mine", "--git-bisect", "--torch", version, code=code)


def test_check_goes_by_the_header_or_the_last_result(world):
    world.release("2.11.0", "pass")
    world.release("2.13.0", "pass")
    world.repro("said", WORK, SIGNATURE, 'affected = { cpu = ">=2.13" }')
    assert world.results("said", "--check", "--torch", "2.12", code=1)[0]["check"] == "failed"
    assert "News" in world.run("run", "said", "--check", "--torch", "2.13").stdout
    world.repro("unsaid", WORK, SIGNATURE)
    world.run("run", "unsaid", "--check", "--torch", "2.11")
    world.run("run", "unsaid", "--check", "--torch", "2.12", code=1)


def test_check_confirms_a_warm_surprise_cold(world):
    header = SIGNATURE, 'affected = { cpu = ">=2.13" }'
    world.repro("always", WORK, *header)
    world.repro("only_warm", "import gc\nassert not gc.get_freeze_count()", *header)
    world.repro("sound", "", *header)
    batch = world.json("run", "always", "only_warm", "sound", "--check", code=1)
    ends = [(result["outcome"], result["mode"], result["check"]) for result in batch["results"]]
    assert ends == [("bug", "cold", "failed"), ("pass", "cold", None), ("pass", "warm", None)]
    assert [(d["repro"], d["warm"]) for d in batch["disagreements"]] == [("only_warm", "other")]


def test_shards_cover_each_repro_once(world):
    names = [world.repro(f"r{n}", "", 'tags = ["x"]').stem for n in range(9)]
    shards = [world.results("--tag", "x", "--shard", f"{n}/3") for n in (1, 2, 3)]
    assert sorted(result["repro"] for shard in shards for result in shard) == names
    assert sum(map(bool, shards)) > 1


def test_two_processes_install_and_write_at_once(world):
    names = [world.repro(f"r{n}").stem for n in range(8)]
    processes = [world.start("run", *names) for _ in range(2)]
    assert [(p.communicate(), p.returncode)[1] for p in processes] == [0, 0]
    assert len(world.json("show", "r7")["trials"]) == 2
    assert len(os.listdir(world.home / "builds")) == 1
