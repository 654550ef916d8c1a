"""Make the environment for one wheel."""

import shutil
import subprocess
import zipfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path

from packaging.requirements import InvalidRequirement

from regtrack.support.errors import RegtrackError, UnusableBuildError
from regtrack.support.files import digest
from regtrack.tracker.builds import ranges
from regtrack.tracker.builds.arrival import Arrival
from regtrack.tracker.builds.dependencies import add_dependencies, requirements_of
from regtrack.tracker.builds.download import require_space
from regtrack.tracker.builds.prefetch import Downloads
from regtrack.tracker.builds.probe import wheel_facts
from regtrack.tracker.builds.runtime import base_environment
from regtrack.tracker.builds.unpacking import (
    borrow_bytecode,
    emptied,
    unpack,
    unpacked_size,
)
from regtrack.tracker.builds.uv import UvRefusal, create_environment, run_uv
from regtrack.tracker.model.build import Build, Wheel

_CUDA_LIBRARIES = 4 * 2**30  # unpacked; spared when another build has them already
_INVALID: tuple[type[Exception], ...] = (*ranges.DAMAGED, InvalidRequirement, UvRefusal)


def _contents(archive: zipfile.ZipFile) -> list[tuple[str, int, int, int]]:
    return [(e.filename, e.file_size, e.CRC, e.external_attr) for e in archive.infolist()]


def _size(archive: zipfile.ZipFile) -> int:
    """Once it is installed."""
    has_cuda = any("nvidia" in item.name for item in requirements_of(archive))
    return unpacked_size(archive) + (_CUDA_LIBRARIES if has_cuda else 0)


@dataclass(frozen=True)
class _Environment:
    """A new environment, and the steps that put one wheel and its dependencies into it."""

    home: Path
    wheel: Wheel
    python: Path
    donors: list[Path]  # the site-packages of builds that may have the same files

    @property
    def site_packages(self) -> Path:
        return next(self.python.parents[1].glob("lib/python*/site-packages"))

    @property
    def _scratch(self) -> Path:
        return self.python.parents[2] / "unpacking"

    def _require_space(self, archive: zipfile.ZipFile) -> None:
        require_space(self.home, _size(archive), f"Installing torch {self.wheel.version}")

    def _start_early(self, arrival: Arrival) -> object:
        """Unpack during the download. Returns the contents, or None where that did not work."""
        if not self.wheel.remote:
            return None
        with (
            suppress(ranges.NoRangesError, RegtrackError, InvalidRequirement, OSError),
            ranges.opened(self.wheel) as archive,
            ranges.opened(self.wheel) as for_large,
        ):
            self._require_space(archive)  # by ranges, since a wheel's metadata comes last
            ranges.read_the_rest_from(archive, arrival.read)
            ranges.read_the_rest_from(for_large, arrival.read)
            unpack(archive, self._scratch / "packages", self.donors, for_large)
            return _contents(archive)
        return None

    def _add_metadata_and_dependencies(self, archive: zipfile.ZipFile) -> None:
        metadata = emptied(archive, self._scratch / self.wheel.filename)
        options = ("--no-deps", "--python", self.python, metadata)
        run_uv(self.home, "pip", "install", *options, scratch=self._scratch / "uv")
        add_dependencies(self.home, self.wheel, self.python, requirements_of(archive))

    def _fill_once(self, downloads: Downloads) -> tuple[str, int]:
        wheel = self.wheel
        packages = self._scratch / "packages"
        arrival = Arrival(downloads.so_far(wheel))
        with ExitStack() as stack:
            stack.callback(shutil.rmtree, self._scratch, ignore_errors=True)
            beside = stack.enter_context(ThreadPoolExecutor(2))
            stack.callback(arrival.end, None)
            early = beside.submit(self._start_early, arrival)
            path, sha256 = downloads.take(wheel)
            arrival.end(path)
            stack.callback(path.unlink, missing_ok=True)
            if wheel.sha256 not in (None, sha256):
                raise zipfile.BadZipFile("its hash is not the one that the index lists")
            archive = stack.enter_context(zipfile.ZipFile(path))
            size = _size(archive)
            if not packages.exists():  # or the early start has found room, and has taken some of it
                self._require_space(archive)
            added = beside.submit(self._add_metadata_and_dependencies, archive)
            if early.result() != _contents(archive):
                unpack(archive, packages, self.donors, archive)
            added.result()
            for each in packages.iterdir():
                each.rename(self.site_packages / each.name)
        return sha256, size

    def fill(self, downloads: Downloads) -> tuple[str, int]:
        """Returns the wheel's hash and size. It is invalid only once a second download is, too."""
        reason = ""
        for _ in range(2 if self.wheel.remote else 1):
            try:
                return self._fill_once(downloads)
            except _INVALID as error:
                reason = str(error)
        cause = f"The wheel of {self.wheel.version} is invalid: {reason}"
        raise UnusableBuildError(cause, "Try another.")


def _compiling_sympy(home: Path, python: Path) -> subprocess.Popen[bytes]:
    """Nearly every trial imports it, though `import torch` does not."""
    return subprocess.Popen(
        [python, "-c", "import sympy"],
        env=base_environment(home, str(python)),
        cwd=python.parent,
        stderr=subprocess.DEVNULL,
    )


def install(
    home: Path, wheel: Wheel, folder: Path, downloads: Downloads, donors: Sequence[Build]
) -> Build:
    """`donors` are builds that may have the same files, the likeliest first."""
    python = create_environment(home, folder / "env", wheel.python)
    theirs = [donor.torch_folder.parent for donor in donors]
    environment = _Environment(home, wheel, python, theirs)
    sha256, unpacked = environment.fill(downloads)
    for donor in theirs:
        borrow_bytecode(environment.site_packages, donor)
    with nullcontext() if donors else _compiling_sympy(home, python):  # a donor lends its bytecode
        facts = wheel_facts(home, wheel, str(python), folder)
    key = digest(wheel.version, wheel.python, sha256)
    return Build(key, wheel.version, str(python), str(folder), facts, wheel, unpacked)
