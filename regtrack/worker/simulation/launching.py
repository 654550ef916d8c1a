"""Triton's driver for the simulated card. It compiles for real, and launches on the evaluator."""

from __future__ import annotations

import sys
from typing import Any

from .. import torch_hooks
from ..hooking import lookup, untraced
from .card import Card
from .tally import Tally

# A launch passes these between its grid and the kernel's own arguments.
_BOOKKEEPING = ("stream", "function", "metadata", "launch metadata", "enter hook", "exit hook")
_MAX_GRID = (2**31 - 1, 65535, 65535)


class Utilities:
    """What Triton asks of the driver, apart from a launch."""

    def __init__(self, card: Card) -> None:
        self._card = card

    def load_binary(self, name: str, cubin: bytes, shared: int, device: int) -> tuple[int, ...]:
        """A module, a function, and its registers, spills and most threads."""
        return 1, 1, 32, 0, 1024

    def unload_module(self, module: int) -> None:
        pass

    def get_device_properties(self, device: int) -> dict[str, int]:
        return {
            "max_shared_mem": self._card.shared_kb * 2**10,
            "max_num_regs": 65536,
            "multiprocessor_count": self._card.processors,
            "warpSize": 32,
            "sm_clock_rate": 1_980_000,
            "mem_clock_rate": 1_980_000,
            "mem_bus_width": 5120,
        }


class Launcher:
    """Launches one compiled kernel."""

    def __init__(self, tally: Tally, source: Any, metadata: Any) -> None:
        self._tally = tally
        self._source = source
        self._metadata = metadata
        self._kernel: Any = None

    def _ir(self) -> str:
        cache = lookup(torch_hooks.TRITON_CACHE)(self._metadata.hash)
        with open(cache.get_file(f"{self._metadata.name[:150]}.ttir"), encoding="utf-8") as file:
            return file.read()

    def _at_run_time(self, arguments: tuple[Any, ...]) -> list[Any]:
        """Those that the compiler has not folded into the kernel."""
        source = self._source
        folded = {path[0] for path in source.constants if len(path) == 1}
        kinds = [source.signature.get(name, "constexpr") for name in source.fn.arg_names]
        if len(arguments) != len(kinds):  # the caller has left them out already
            return list(arguments)
        return [
            value
            for place, (kind, value) in enumerate(zip(kinds, arguments))
            if kind != "constexpr" and place not in folded
        ]

    def _evaluate(self, grid: tuple[int, ...], arguments: list[Any]) -> None:
        from .memory import Memory

        # As on a card, a kernel faults only when it leaves all that the allocator holds.
        segments = sys.modules["torch"].cuda.memory_snapshot()
        spans = {(segment["address"], segment["total_size"]) for segment in segments}
        pinned = (each.untyped_storage() for each in arguments if getattr(each, "is_cpu", False))
        spans |= {(storage.data_ptr(), storage.nbytes()) for storage in pinned}
        values = [each.data_ptr() if hasattr(each, "data_ptr") else each for each in arguments]
        if min(grid) > 0 and (broken := self._kernel.broken_promise(values)):
            self._tally.may_differ(broken)
        try:
            self._kernel.run(grid, values, Memory(spans), self._tally.work_left)
        finally:
            self._tally.work_left -= self._kernel.work

    def _check_types(self, arguments: list[Any]) -> None:
        """A tuple or a descriptor becomes several parameters, and is left to the evaluator."""
        kinds = self._source.signature.values()
        if any(not isinstance(kind, str) or "tensordesc" in kind for kind in kinds):
            return
        parameters = self._kernel.parameters
        if len(arguments) != len(parameters):
            raise TypeError(
                f"function takes exactly {len(parameters)} arguments ({len(arguments)} given)"
            )
        for kind, value in zip(parameters, arguments):
            if isinstance(value, float) and kind.element.startswith("i") and not kind.is_pointer:
                raise TypeError("'float' object cannot be interpreted as an integer")

    def _check(self, grid: tuple[int, ...], arguments: list[Any]) -> None:
        """What the real launcher refuses, in its words."""
        for place, value in enumerate(arguments):
            on_host = hasattr(value, "is_cuda") and not value.is_cuda and not value.is_pinned()
            if on_host and value.data_ptr():
                raise ValueError(
                    f"Pointer argument (at {place}) cannot be accessed from Triton (cpu tensor?)"
                )
        if min(grid) > 0 and any(size > most for size, most in zip(grid, _MAX_GRID)):
            raise RuntimeError("Triton Error [CUDA]: invalid argument")

    @untraced
    def __call__(self, x: int, y: int, z: int, *rest: Any) -> None:
        from .evaluator import Kernel
        from .memory import DeviceFault

        grid = (int(x), int(y), int(z))
        arguments = self._at_run_time(rest[len(_BOOKKEEPING) :])
        self._check(grid, arguments)
        try:
            fuses = getattr(self._metadata, "enable_fp_fusion", True)
            self._kernel = self._kernel or Kernel(self._ir(), fuses=fuses)
        except Exception as error:
            return self._tally.did_not_run(str(error))
        self._check_types(arguments)
        fault = ""
        try:
            with lookup(torch_hooks.NO_FUNCTION_MODES)():
                self._evaluate(grid, arguments)
            self._tally.ran()
        except DeviceFault as error:
            fault = str(error)
        except Exception as error:  # the script goes on, since its later compiles still tell
            self._tally.did_not_run(str(error))
        if fault:  # out here, so that it has no cause which a card would not give
            raise getattr(sys.modules["torch"], "AcceleratorError", RuntimeError)(
                f"CUDA error: {fault}"
            )
        return None
