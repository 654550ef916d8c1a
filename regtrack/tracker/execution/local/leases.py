"""Lending GPUs to trials on a shared machine."""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from regtrack.support.errors import InputError
from regtrack.support.files import locked
from regtrack.tracker.model.machine import Gpu


class GpuPool:
    """This machine's GPUs. Each is leased to one trial at a time, across processes."""

    def __init__(
        self, inventory: Callable[[], Sequence[Gpu]], wanted: Sequence[str] | None, locks: Path
    ) -> None:
        self._inventory = inventory
        self._locks = locks
        self._turn = threading.Lock()
        gpus = inventory()
        visible = os.environ.get("CUDA_VISIBLE_DEVICES")
        names = None if visible is None else [name.strip() for name in visible.split(",")]
        self.gpus = [gpu for gpu in gpus if names is None or self._is_named(gpu, names)]
        # Among unlike cards the user's numbers mean CUDA's own order, the fastest first.
        unlike = len({gpu.name for gpu in gpus}) > 1
        numbered = any(name.isdigit() for name in names or ())
        self._their_order = (
            unlike and numbered and os.environ.get("CUDA_DEVICE_ORDER") != "PCI_BUS_ID"
        )
        self.sliced = any(gpu.uuid.startswith("MIG-") for gpu in gpus)
        if wanted:
            for index in set(wanted) - {gpu.index for gpu in self.gpus}:
                there = ", ".join(gpu.index for gpu in self.gpus) or "none"
                tip = f"GPUs that the driver and CUDA_VISIBLE_DEVICES allow: {there}."
                raise InputError(f"There is no GPU {index} to use.", tip)
            self.gpus = [gpu for gpu in self.gpus if gpu.index in wanted]

    @property
    def most(self) -> int:
        """How many one trial can have. A process sees only one slice of MIG."""
        whole = sum(not gpu.uuid.startswith("MIG-") for gpu in self.gpus)
        return whole or min(len(self.gpus), 1)

    def variables(self, gpus: Sequence[Gpu]) -> dict[str, str]:
        """Numbers wherever they can name the devices, since Inductor calls int() on them."""
        if not gpus:
            return {}
        if self.sliced:
            return {"CUDA_VISIBLE_DEVICES": ",".join(gpu.uuid for gpu in gpus)}
        order = {} if self._their_order else {"CUDA_DEVICE_ORDER": "PCI_BUS_ID"}
        return {"CUDA_VISIBLE_DEVICES": ",".join(gpu.index for gpu in gpus), **order}

    @staticmethod
    def _is_named(gpu: Gpu, names: list[str]) -> bool:
        return any(
            n == gpu.index or (n.startswith(("GPU-", "MIG-")) and gpu.uuid.startswith(n))
            for n in names
        )

    def _take(self, count: int, held: ExitStack) -> list[Gpu]:
        busy = {gpu.uuid for gpu in self._inventory() if gpu.busy}
        free = []
        ours = 0
        with ExitStack() as trying:
            suited = [gpu for gpu in self.gpus if count == 1 or not gpu.uuid.startswith("MIG-")]
            locks = {gpu: trying.enter_context(ExitStack()) for gpu in suited}
            for gpu, lock in locks.items():
                if lock.enter_context(locked(self._locks / f"gpu-{gpu.uuid}", wait=False)):
                    free.append(gpu)
                else:
                    ours += 1
            chosen = sorted(free, key=lambda gpu: gpu.uuid in busy)[:count]
            # Wait for a trial to give one back, but never for strangers, who may take days.
            if len(chosen) < count or (ours and any(gpu.uuid in busy for gpu in chosen)):
                return []
            for gpu in chosen:
                held.enter_context(locks[gpu].pop_all())
        return chosen

    @contextmanager
    def lease(self, count: int, stop: threading.Event) -> Iterator[list[Gpu]]:
        """Idle GPUs if there are any. Empty only when there are too few, or on `stop`."""
        with ExitStack() as held:
            chosen: list[Gpu] = []
            with self._turn:
                while count <= self.most and not (chosen := self._take(count, held)):
                    if stop.wait(0.2):
                        break
            yield chosen
