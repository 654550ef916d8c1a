"""NVIDIA's GPUs, as its management library lists them. That does not start the CUDA driver."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

from regtrack.tracker.model.machine import Gpu, Hardware

_BUSY_MEMORY = 0.1
_BUSY_PERCENT = 20


def _asker(nvml: Any) -> Callable[..., Any]:
    def ask(question: str, *arguments: object) -> Any:
        """None where the device or the driver cannot answer, as MIG slices often cannot."""
        with suppress(nvml.NVMLError):
            return getattr(nvml, f"nvml{question}")(*arguments)
        return None

    return ask


def _gpus(ask: Callable[..., Any]) -> Iterator[Gpu]:
    for index in range(ask("DeviceGetCount") or 0):
        if (card := ask("DeviceGetHandleByIndex", index)) is None:
            continue  # not ours to use, or off the bus
        name = ask("DeviceGetName", card)
        capability = ask("DeviceGetCudaComputeCapability", card)
        parts = [card]
        if (ask("DeviceGetMigMode", card) or [0])[0]:
            slots = range(ask("DeviceGetMaxMigDeviceCount", card) or 0)
            found = (ask("DeviceGetMigDeviceHandleByIndex", card, slot) for slot in slots)
            parts = [part for part in found if part is not None]
        for part in parts:
            memory = ask("DeviceGetMemoryInfo", part)
            load = ask("DeviceGetUtilizationRates", part)
            full = memory and memory.used > memory.total * _BUSY_MEMORY
            yield Gpu(
                str(index),
                ask("DeviceGetUUID", part) or f"GPU-{index}",
                ask("DeviceGetName", part) or name or "an NVIDIA GPU",
                bool(full or (load and load.gpu > _BUSY_PERCENT)),
                capability and capability[0] * 10 + capability[1],
            )


def inventory() -> Hardware:
    import pynvml

    try:
        pynvml.nvmlInit()
    except pynvml.NVMLError:
        return Hardware()
    ask = _asker(pynvml)
    try:
        gpus = tuple(_gpus(ask))
        cuda = ask("SystemGetCudaDriverVersion") or ask("SystemGetCudaDriverVersion_v2")
        number = cuda and cuda // 1000 * 10 + cuda % 1000 // 10
        return Hardware(gpus, ask("SystemGetDriverVersion") or "", number, None, bool(gpus))
    finally:
        ask("Shutdown")
