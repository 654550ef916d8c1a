"""Which wheel channels a machine's driver and cards can run."""

import re
from collections.abc import Iterable, Sequence

from regtrack.tracker.model.machine import Hardware

_KNOWN = (135, 134, 132, 130, 129, 128, 126, 124, 121, 118)
USUAL_CUDA = 130  # preferred where there is no driver to ask


def _holds(channel: int, capability: int) -> bool:
    """By PYTORCH_RELEASES_CODE_CC in torch.cuda. Only some cu128 and cu129 wheels had sm_70."""
    return 50 <= capability < 100 if channel < 128 else capability >= 75


def _cuda(hardware: Hardware, driver: int) -> list[int]:
    # Any wheel of a major version runs on any driver of it. Only JIT from PTX needs the minor.
    numbers = {*(n for n in _KNOWN if n // 10 <= driver // 10), *range(_KNOWN[0], driver + 1)}
    ranked = sorted(numbers, key=lambda n: (-(n // 10), n > driver, abs(n - driver)))
    cards = [gpu.capability for gpu in hardware.gpus if gpu.capability]
    for_all = [n for n in ranked if all(_holds(n, card) for card in cards)]
    return for_all or [n for n in ranked if any(_holds(n, card) for card in cards)]


def channels(hardware: Hardware) -> list[str]:
    """Best first."""
    if hardware.cuda and hardware.gpus:
        return [f"cu{number}" for number in _cuda(hardware, hardware.cuda)] or ["cpu"]
    if hardware.rocm:
        major, last = hardware.rocm.split(".")
        return [f"rocm{major}.{number}" for number in range(int(last), -1, -1)]
    return ["cpu"]


def why_held_back(hardware: Hardware) -> str:
    """What keeps a machine on CUDA 12 or older, for which torch is built no more. Else empty."""
    best = channels(hardware)[0]
    if not best.startswith("cu") or int(best[2:]) >= USUAL_CUDA:
        return ""
    if (hardware.cuda or 0) < USUAL_CUDA:
        return f"CUDA 13 needs driver 580 or later, and this is {hardware.driver}"
    return "CUDA 13 needs a card of sm_75 or later"


def has_code_for(architectures: Sequence[str], capabilities: Iterable[int]) -> bool:
    """Machine code runs on later cards of its own generation, and PTX on any later card."""
    found = [re.fullmatch(r"(sm|compute)_(\d+)([a-z]?)", name) for name in architectures]
    codes = [(match[1], int(match[2]), match[3]) for match in found if match]

    def runs(card: int) -> bool:
        return any(
            code == card
            or (code < card and suffix != "a" and (kind == "compute" or code // 10 == card // 10))
            for kind, code, suffix in codes
        )

    return not codes or all(map(runs, capabilities))
