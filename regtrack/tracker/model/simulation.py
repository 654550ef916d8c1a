"""What a trial on `cuda-sim` may claim. A limit of the simulation is `skip`, and never the bug."""

import re

from regtrack.tracker.model.conduct import Conduct
from regtrack.tracker.model.signatures import ANY, HANG, Signature
from regtrack.worker.protocol import MISMATCH

# By a pattern of an error: what the script needed. The evaluator's own faults match none of them.
_NEEDS = {
    r"no kernel image|driver version is insufficient|cudaErrorInsufficientDriver"
    r"|CUDA driver error|CUDA error: (?!device-side assert|an illegal memory|misaligned)"
    r"|undefined symbol: cu|libcuda\.so|-lcuda|(?i:nvrtc)": "a kernel that torch ships compiled",
    r"CU(BLAS|DNN|SOLVER|SPARSE|FFT)_|cuDNN|No available kernel": "one of NVIDIA's libraries",
    r"driver_api\.cpp|DriverAPI|nvml\w+|cuMem[A-Z]|cudaMallocAsync": "the driver's allocator",
    r"NCCL|invalid device ordinal": "several GPUs",
    r"nvcc|CUDA_HOME|cuda(_runtime\w*)?\.h|(?i:cutlass|cutedsl)": "CUDA's toolkit",
    r"CUDA graphs|CUDAGraph|stream is capturing": "CUDA graphs",
    # The CPU's kernels, which stand in for the libraries, lay their results out in their own way.
    r"expected size \d+==\d+, stride \d+==\d+[\s\S]*Error in op: torch\.ops\.aten": (
        "the strides of CUDA's own operators"
    ),
}
# Errors of these types may come from a kernel's values.
_AT_RUN_TIME = (
    "",
    ANY,
    HANG,
    MISMATCH,
    "AssertionError",
    "RuntimeError",
    "IndexError",
    "ValueError",
)


def limit_in(text: str) -> str:
    """The limit of the simulation that these errors come from, or an empty string."""
    needed = (what for pattern, what in _NEEDS.items() if re.search(pattern, text))
    return next((f"it needs {what}" for what in needed), "")


def is_compile_time(signature: Signature | None) -> bool:
    """Whether the bug shows, or stays away, whatever the kernels compute."""
    if signature is None or signature.symptom or signature.type.startswith("SIG"):
        return False
    return signature.type not in _AT_RUN_TIME


def shortfall(conduct: Conduct, errors: str, signature: Signature | None, outcome: str) -> str:
    """Why a simulated trial's outcome cannot stand, or an empty string."""
    if reason := limit_in(errors):
        return reason
    if is_compile_time(signature) and outcome == "bug":
        return ""
    if conduct.beyond_simulation:
        return conduct.beyond_simulation
    if outcome != "pass":
        return conduct.kernel_not_run
    return "" if is_compile_time(signature) else conduct.kernel_not_run or conduct.card_may_differ
