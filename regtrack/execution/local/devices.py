"""Which device a trial gets, and whether its needs are met."""

from functools import cached_property
from pathlib import Path

from packaging.specifiers import SpecifierSet

from regtrack.builds import machine
from regtrack.builds.probe import probe
from regtrack.builds.runtime import build_environment
from regtrack.catalog.header import GPU_NEED
from regtrack.catalog.repro import Repro
from regtrack.model.build import Build, public
from regtrack.support.errors import InputError


class NoGpuError(InputError):
    """CUDA was asked for by name and cannot be had."""


def gpus_needed(repro: Repro) -> int:
    declared = [int(match[1]) for need in repro.needs if (match := GPU_NEED.fullmatch(need))]
    return max([1, *declared])


def needs_cuda(repro: Repro) -> bool:
    needs = any(need == "cuda" or GPU_NEED.fullmatch(need) for need in repro.needs)
    return needs or "cpu" not in repro.header.devices


class Devices:
    def __init__(self, home: Path) -> None:
        self._home = home
        self._counts: dict[str, int] = {}

    @cached_property
    def present(self) -> bool:
        return machine.may_have_gpu()

    def count(self, build: Build) -> int:
        """How many GPUs this build can really use."""
        if build.interpreter not in self._counts:
            env, name = build_environment(self._home, build), f"torch {build.version}"
            usable = (
                build.facts.cuda and probe(build.interpreter, env, self._home, name, "--gpus").gpus
            )
            self._counts[build.interpreter] = usable or 0
        return self._counts[build.interpreter]

    def choose(self, build: Build, repro: Repro, asked: str) -> str:
        if asked == "cuda" and not self.count(build):
            why = "finds no usable GPU" if build.facts.cuda else "was built without CUDA"
            tip = "Use --device cpu; `regtrack doctor` checks the driver and the channel."
            raise NoGpuError(f"CUDA was asked for, but torch {build.version} {why}.", tip)
        if asked != "auto":
            return asked
        ranks = repro.header.ranks or 1
        suits = "cuda" in repro.header.devices and self.present and self.count(build) >= ranks
        return "cuda" if suits or needs_cuda(repro) else "cpu"

    def unmet(self, build: Build, repro: Repro, device: str, allowed: int | None) -> str:
        """Why the repro cannot run here, or an empty string. `allowed` limits the GPUs."""
        if device == "cpu" and needs_cuda(repro):
            return "needs CUDA"
        if device not in repro.header.devices:
            return f"does not run on {device}"
        if device == "cuda":
            count = self.count(build) if self.present or self._counts.get(build.interpreter) else 0
            needed = max(gpus_needed(repro), repro.header.ranks or 1)
            if min(count, count if allowed is None else allowed) < needed:
                return "needs CUDA" if needed == 1 else f"needs {needed} GPUs"
        for need in repro.needs:
            if need == "triton" and not build.facts.triton:
                return "needs Triton"
            if need.startswith("torch") and public(build).base_version not in SpecifierSet(
                need[5:]
            ):
                return f"needs {need}"
        return ""
