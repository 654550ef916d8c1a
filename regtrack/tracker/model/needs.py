"""What a repro needs of a device and a build, and whether those needs are met."""

from packaging.specifiers import InvalidSpecifier, SpecifierSet

from regtrack.tracker.model.build import Build, public
from regtrack.tracker.model.devices import Device
from regtrack.tracker.model.header import GPU_NEED
from regtrack.tracker.model.repro import Repro


def gpus_needed(repro: Repro) -> int:
    declared = [int(match[1]) for need in repro.needs if (match := GPU_NEED.fullmatch(need))]
    return max([repro.header.ranks or 1, *declared])


def needs_cuda(repro: Repro) -> bool:
    needs = any(need == "cuda" or GPU_NEED.fullmatch(need) for need in repro.needs)
    return needs or "cpu" not in repro.header.devices


def is_for_cuda(repro: Repro) -> bool:
    """Whether it was written on a GPU, so that a pass on the CPU says little."""
    reported = repro.header.reported
    if needs_cuda(repro) or (reported and reported.device == "cuda"):
        return True
    # `import` has said so for a report. The user's own script can only be read.
    return (
        repro.header.reviewed and "cuda" in repro.source and "REGTRACK_DEVICE" not in repro.source
    )


def automatic(repro: Repro, gpus: int) -> str:
    suits = "cuda" in repro.header.devices and gpus >= (repro.header.ranks or 1)
    return "cuda" if suits or needs_cuda(repro) else "cpu"


def unmet(build: Build, repro: Repro, device: str, gpus: int) -> str:
    """Why the repro cannot run here, or an empty string."""
    if device == "cpu" and needs_cuda(repro):
        return "needs CUDA"
    if Device(device).seen_as not in repro.header.devices:
        return f"does not run on {device}"
    if device == "cuda" and gpus < (needed := gpus_needed(repro)):
        return "needs CUDA" if needed == 1 else f"needs {needed} GPUs"
    if device == Device.CUDA_SIM and (needed := gpus_needed(repro)) > 1:
        return f"needs {needed} GPUs, and the simulation has one"
    if device == Device.CUDA_SIM and not (build.facts.cuda and build.facts.triton):
        return "needs a CUDA wheel of torch, with Triton"
    for need in repro.needs:
        if need == "triton" and not build.facts.triton:
            return "needs Triton"
        try:
            if need.startswith("torch") and public(build).base_version not in SpecifierSet(
                need[5:]
            ):
                return f"needs {need}"
        except InvalidSpecifier:
            return f"needs {need}"
    return ""
