"""Whether compiled results lie in memory as eager's do: their strides, and their sharing."""

from __future__ import annotations

from typing import Any, Iterator

from .snapshots import Snapshot


def _steps(tensor: Snapshot) -> list[int]:
    """The strides that matter: that of a dimension of size 1 is never used."""
    return [step for step, size in zip(tensor.strides or (), tensor.shape or ()) if size > 1]


def _overlap(a: Snapshot, b: Snapshot) -> bool:
    if a.memory is None or b.memory is None:
        return False
    return a.memory[0] == b.memory[0] and a.memory[1] <= b.memory[2] and b.memory[1] <= a.memory[2]


def differences(
    got: dict[str, Any], want: dict[str, Any], results: list[str], *, exported: bool
) -> Iterator[tuple[str, str]]:
    """The name and the words for each. `results` are the names of what the call made."""
    names = [n for n in want if isinstance(want[n], Snapshot) and isinstance(got.get(n), Snapshot)]
    for name in (name for name in results if name in names):
        ours = got[name]
        theirs = want[name]
        if theirs.requires_grad and not ours.requires_grad:
            yield name, "it does not require a gradient, and eager's does"
        if exported or ours.strides is None or theirs.strides is None:
            continue  # an exported program promises neither its strides nor its views
        if _steps(ours) != _steps(theirs):
            yield name, f"compiled has strides {ours.strides}, eager {theirs.strides}"
        for other in names:
            shares = _overlap(ours, got[other])
            if shares != _overlap(theirs, want[other]) and got[other].memory and want[other].memory:
                words = other.replace(" after the call", "")
                yield (
                    name,
                    f"it shares memory with {words} only {'compiled' if shares else 'in eager'}",
                )
