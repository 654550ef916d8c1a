"""Environment variables: which are settings of torch or Triton, and which may hold a secret."""

import re
from collections.abc import Mapping

# The prefixes, and the names without one, that torch and Triton read.
_SETTING = re.compile(
    r"(TORCH|PYTORCH_|TRITON_|AOT_|AOTI|INDUCTOR_|ATEN_|CUTLASS_|CUTEDSL_|MLIR_|LLVM_|FX_)\w*"
    r"|(CUBLAS|CUBLASLT|CUDNN|ONEDNN|DNNL|OMP|MKL|AMDGCN)_\w+"
    r"|ENABLE_\w*(TMA|TEMPLATE)\w*|DISABLE_(PTXAS_OPT|LLVM_OPT|MMA_V\d|ADDMM_CUDA_LT)"
    r"|CUDA_LAUNCH_BLOCKING|CUDA_MODULE_LOADING|NVIDIA_TF32_OVERRIDE|PTXAS_OPTIONS|FAKE_ALLOW_META"
    r"|TENSORIFY_PYTHON_SCALARS|UNSAFE_SKIP_FSDP_MODULE_GUARDS|PARTITIONER_MEMORY_BUDGET_PARETO"
)
_SECRET = re.compile(
    r"TOKEN(?!S|IZ)|SECRET|PASSW|CREDENTIAL|AUTH(?!OR)|(?<![A-Z])(API)?(KEY|PASS|PAT)$", re.I
)
# A trial's caches are its own, and containers name their torch in variables that it never reads.
_NOT_INHERITED = re.compile(
    r"\w*(CACHE_DIR|CACHE_PATH|_HOME|EXTENSIONS_DIR|DEBUG_DIR|_VERSION|_COMMIT)"
    r"|PYTORCH_BUILD_\w+|TORCHELASTIC_\w+|PYTORCH_JIT_USE_NNC_NOT_NVFUSER"
)
THREAD_COUNTS = ("OMP_NUM_THREADS", "MKL_NUM_THREADS")  # they describe the machine, not the script


def looks_secret(name: str) -> bool:
    return bool(_SECRET.search(name))


def is_setting(name: str) -> bool:
    """Whether its value may be shown to others. That of any other variable is private."""
    return bool(_SETTING.fullmatch(name)) and not looks_secret(name)


def settings_in(variables: Mapping[str, str]) -> dict[str, str]:
    return {name: value for name, value in variables.items() if is_setting(name)}


def inherited_settings(variables: Mapping[str, str]) -> dict[str, str]:
    """Those of a shell's variables that change how torch treats a script that is run from it."""
    settings = settings_in(variables)
    return {name: settings[name] for name in sorted(settings) if not _NOT_INHERITED.fullmatch(name)}
