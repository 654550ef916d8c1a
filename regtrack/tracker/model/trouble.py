"""Errors that are about the machine and not about torch. None of them is ever the bug."""

import re
from typing import NamedTuple


class Trouble(NamedTuple):
    """Something to mend on the machine. A trial that meets it is not stored."""

    pattern: str
    cause: str
    tip: str


_DOCTOR = "`regtrack doctor --gpu` checks the rest."
DISK_FULL = Trouble(
    r"No space left on device|Disk quota exceeded|database or disk is full",
    "The disk filled up during a trial.",
    "Free some space, for example with `regtrack builds prune`.",
)
_TROUBLES = (
    Trouble(
        r"InvalidCxxCompiler|No working C\+\+ compiler|Failed to find C compiler",
        "The trial needs a C++ compiler, and torch found none.",
        "Install g++, or set CXX.",
    ),
    Trouble(
        r"fatal error: '?Python\.h",
        "The trial needs Python's C headers, and the compiler found none.",
        "Install your Python's development package, such as python3-dev.",
    ),
    Trouble(
        r"Ninja is required|No such file or directory: '(\S*/)?ninja'"
        r"|\bninja: (command )?not found",
        "The trial needs ninja, and there is none.",
        "Add --with ninja.",
    ),
    Trouble(
        r"(CUDA|ROCM)_HOME environment variable is not set|No such file or directory: '(\S*/)?nvcc'"
        r"|\bnvcc: (command )?not found|fatal error: '?cuda(_runtime\w*)?\.h|Cannot find ptxas",
        "The trial needs the CUDA toolkit, and torch found none.",
        "Install it, and set CUDA_HOME.",
    ),
    DISK_FULL,
    Trouble(
        r"busy or unavailable|cudaErrorDevicesUnavailable|CUDA_ERROR_DEVICE_UNAVAILABLE",
        "The GPU is held by another process.",
        "Wait for it, or choose another with --gpus.",
    ),
    Trouble(
        r"CU(BLAS|DNN|SOLVER|SPARSE)_STATUS_(ALLOC_FAILED|NOT_INITIALIZED|SUBLIBRARY_\w+)"
        r"|CUFFT_ALLOC_FAILED|_STATUS_\w+,? when calling `cu\w+Create\(",
        "A CUDA library could not start. Most often the GPU's memory is taken.",
        f"Free the GPU, or choose another with --gpus. {_DOCTOR}",
    ),
    Trouble(
        r"uncorrectable (ECC|NVLink) error|cudaErrorECCUncorrectable"
        r"|fallen off the bus|GPU is lost",
        "The GPU has a hardware fault.",
        "Choose another with --gpus, and have this one looked at.",
    ),
    Trouble(
        r"libcuda\.so\S* (cannot|can't|not)|cannot find -lcuda|-lcuda: No such",
        "The trial needs the driver's libcuda, and it was not found.",
        f"Add its folder to LD_LIBRARY_PATH or TRITON_LIBCUDA_PATH. {_DOCTOR}",
    ),
    Trouble(
        r"CalledProcessError: .{0,2000}(cuda_utils|triton_launcher|main)\.c\b.{0,2000}-lcuda",
        "Triton could not build its launcher.",
        f"It needs a C compiler, Python's headers and libcuda; check CC. {_DOCTOR}",
    ),
    Trouble(
        r"Error 80[234]\b|system not yet initialized|unsupported display driver"
        r"|Driver/library version mismatch|forward compatibility was attempted"
        r"|compiled with an unsupported toolchain|device kernel image is invalid",
        "The GPU's driver is not in a state to run this build.",
        _DOCTOR,
    ),
)
_NO_GPU = re.compile(
    r"Torch not compiled with CUDA enabled|Found no NVIDIA driver|No (CUDA|HIP) GPUs are available"
    r"|no CUDA-capable device|NVIDIA driver on your system is too old|invalid device ordinal"
    r"|CUDA driver version is insufficient|PyTorch is not linked with support for (cuda|mps|xpu)"
    r"|ProcessGroupNCCL is only supported with GPUs|doesn't have NCCL built in"
    r"|Cannot access accelerator device when none is available|not compiled with XPU enabled"
    r"|no kernel image is available for execution|0 active drivers|Duplicate GPU detected"
    r"|Multiple Ranks are using the same GPU"
    # The card is too old for what the script does.
    r"|^GPUTooOldForTriton|too old to be supported by the triton GPU compiler"
    r"|type \w+ not supported in this architecture|data type is not supported on CUDA arch"
    r"|only supported on CUDA devices with compute capability|requires \.target sm_\d+ or higher"
    r"|only supports Ampere GPUs or newer",
    re.M,
)


def trouble_in(text: str) -> Trouble | None:
    return next((each for each in _TROUBLES if re.search(each.pattern, text)), None)


def lacks_gpu(text: str) -> bool:
    """Whether an error says that the machine has no GPU, too few, or too old a one."""
    return bool(_NO_GPU.search(text))
