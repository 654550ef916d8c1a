"""A wheel on its way from the index."""

import random
import signal
import threading
import zipfile
from contextlib import closing

import msgspec
import pytest

from regtrack.support.errors import UnusableBuildError
from regtrack.support.files import digest, file_digest
from regtrack.support.progress import Progress
from regtrack.tracker.builds import install
from regtrack.tracker.builds.index import THIS_PYTHON, list_wheels
from regtrack.tracker.builds.prefetch import Downloads
from tests.support.wheels import torch_wheel
from tests.support.world import wait_for

VERSION = "2.14.0.dev20260601+cpu"


def _wheel(folder, word="ONE"):
    library = random.Random(0).randbytes(12 * 2**20)
    files = {"torch/early.py": word, "torch/lib/native.so": library, "torch/late.py": word}
    return torch_wheel(folder / word, VERSION, files=files)


@pytest.fixture
def wheel(world, index):
    wheel = _wheel(world.folder)
    index.add(wheel.name, wheel)
    world.env["REGTRACK_NIGHTLY_INDEX"] = index.root
    return wheel


@pytest.fixture
def gate(index, monkeypatch):
    """A whole wheel stops half way until this is set."""
    gate, send = threading.Event(), index._send

    def halves(file, body):
        send(file, body[: len(body) // 2])
        if len(body) > 2**20:
            gate.wait(60)
        send(file, body[len(body) // 2 :])

    monkeypatch.setattr(index, "_send", halves)
    yield gate
    gate.set()


def _assert_installed(world, wheel):
    (packages,) = world.home.glob("builds/*/env/lib/*/site-packages")
    with zipfile.ZipFile(wheel) as archive:
        names = [name for name in archive.namelist() if name.startswith("torch/")]
        assert [n for n in names if (packages / n).read_bytes() != archive.read(n)] == []
    key = digest(VERSION, packages.parent.name.removeprefix("python"), file_digest(wheel))
    assert key in next(world.home.glob("builds/*/build.json")).read_text()


@pytest.mark.parametrize("ranges", [True, False])
def test_a_transfer_that_breaks_off_gives_the_same_build(world, index, wheel, ranges, monkeypatch):
    answer, faults = index.answer, ["truncated"]

    def breaking(path, headers, method):
        whole = method == "GET" and path.endswith(".whl") and "Range" not in headers
        status, extra, body = answer(path, headers if ranges else {}, method)
        if whole and faults and faults.pop():
            return status, extra | {"Content-Length": len(body)}, body[: len(body) // 2]
        return status, extra, body

    monkeypatch.setattr(index, "answer", breaking)
    world.run("builds", "add", "nightly")
    assert not faults
    _assert_installed(world, wheel)


def test_of_a_wheel_with_the_wrong_hash_no_requirement_is_installed(world, index, monkeypatch):
    wheel = torch_wheel(world.folder, VERSION, requires=["sidecar", "sympy>=1.13"])
    index.add(wheel.name, wheel)
    asked = []
    monkeypatch.setattr(install, "add_dependencies", lambda *given: asked.extend(given[-1]))
    (listed,) = list_wheels(index.root, "torch")
    wrong = msgspec.structs.replace(listed, sha256="0" * 64)
    downloads = Downloads(world.home, Progress())
    with closing(downloads), pytest.raises(UnusableBuildError, match="hash"):
        install.install(world.home, wrong, world.home / "build", downloads, [])
    assert not asked


def test_an_interrupt_does_not_wait_for_the_rest(world, index, wheel, gate):
    with world.start("builds", "add", "nightly") as process:
        wait_for(index.downloads)
        process.send_signal(signal.SIGINT)
        assert process.wait(30) == 130
    assert not [*world.home.glob("builds/*")]


def test_a_wheel_is_unpacked_while_it_arrives(world, wheel, gate):
    with world.start("builds", "add", "nightly") as process:
        wait_for(lambda: [*world.home.glob("builds/*/unpacking/packages/torch/early.py")])
        assert not [*world.home.glob("builds/*/build.json")]
        gate.set()
        assert process.wait(60) == 0
    _assert_installed(world, wheel)


@pytest.mark.parametrize("size", [12 * 2**20, 2**20, 20 * 2**20])
def test_a_wheel_that_is_replaced_meanwhile_is_installed_as_it_was_downloaded(
    world, index, wheel, monkeypatch, size
):
    library = random.Random(1).randbytes(size)
    files = {"torch/other.py": "", "torch/lib/native.so": library}
    other = torch_wheel(world.folder / "other", VERSION, files=files)
    answer = index.answer

    def two_faced(path, headers, method):
        is_whole = method == "GET" and "Range" not in headers
        with lock:
            index.add(wheel.name, wheel if is_whole else other)
            return answer(path, headers, method)

    lock = threading.Lock()
    monkeypatch.setattr(index, "answer", two_faced)
    world.run("builds", "add", "nightly")
    _assert_installed(world, wheel)
    assert not [*world.home.glob("builds/*/env/lib/*/site-packages/torch/other.py")]


def test_what_was_unpacked_early_needs_no_room_a_second_time(
    world, index, wheel, gate, monkeypatch
):
    folder = world.home / "build"

    def require_space(*_):
        assert not (folder / "unpacking/packages").exists()

    def open_gate():
        wait_for((folder / "unpacking/packages").exists)
        gate.set()

    monkeypatch.setattr(install, "require_space", require_space)
    threading.Thread(target=open_gate).start()
    (listed,) = list_wheels(index.root, "torch")
    chosen = msgspec.structs.replace(listed, python=THIS_PYTHON)
    with closing(Downloads(world.home, Progress())) as downloads:
        assert install.install(world.home, chosen, folder, downloads, []).version == VERSION
