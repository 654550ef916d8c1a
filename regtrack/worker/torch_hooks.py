"""The table of every name in torch that the worker replaces, or reads without a public promise.

torch changes every night, so each row may be absent from a build or may not fit it. `hooking`
installs a row and reports how that went. The role says what follows when it does not:

- `speed-up`: nothing, if it is absent. If it fails, the trial is run again without speed-ups.
- `measure`: the number that it gives is unknown.
- `optional`: some releases lack it, and then a script cannot use it either. Failing is trouble.
- `needed`: a trial that compiled anything without it is the tool's trouble, and is not stored.
- `simulation`: the same, but only on `cuda-sim`.
"""

from __future__ import annotations

from typing import Literal, NamedTuple

Role = Literal["speed-up", "measure", "optional", "needed", "simulation"]


class Hook(NamedTuple):
    """One place where the worker touches torch."""

    name: str
    role: Role
    module: str  # of torch, or of Triton
    attribute: str  # a dotted path in it; where releases differ, several, with spaces between
    parameters: str = ""  # those that the worker gives or takes by position
    mentions: str = ""  # for a key of a dictionary: text that the module's source must hold


TABLE: dict[str, Hook] = {}


def _row(
    name: str, role: Role, module: str, attribute: str, parameters: str = "", mentions: str = ""
) -> Hook:
    path = module if module.startswith("triton.") else f"torch.{module}".rstrip(".")
    TABLE[name] = Hook(name, role, path, attribute, parameters, mentions)
    return TABLE[name]


# Keeping Dynamo out of the worker's own code
SKIP_CODE = _row("skip-code", "needed", "_dynamo.eval_frame", "skip_code")
EVAL_FRAME = _row("eval-frame", "needed", "", "_C._dynamo.eval_frame.set_eval_frame")

# What the script did
WORK = (
    _row("compiled-frame", "needed", "_dynamo.output_graph", "OutputGraph.__init__"),
    _row("traced-graph", "needed", "fx._symbolic_trace", "Tracer.__init__"),
)
GPU_QUESTIONS = (
    _row("cuda-available", "optional", "", "cuda.is_available"),
    _row("cuda-count", "optional", "", "cuda.device_count"),
    _row("accelerator-available", "optional", "", "accelerator.is_available"),
    _row("accelerator-count", "optional", "", "accelerator.device_count"),
    _row("xpu-available", "optional", "", "xpu.is_available"),
    _row("mps-available", "optional", "", "backends.mps.is_available"),
)
WHEN_CUDA_STARTS = _row("cuda-start", "needed", "", "cuda._lazy_call", "callable")
TEST_CASE = _row("test-case", "optional", "_dynamo.test_case", "TestCase")

# Unbacked symbols
_SHAPES = "fx.experimental.symbolic_shapes"
FAILED_GUARD = _row("failed-guard", "measure", _SHAPES, "GuardOnDataDependentSymNode.__init__")
GIVING_UP = (
    _row("unsupported", "measure", "_dynamo.exc", "Unsupported.__init__"),
    _row(
        "data-as-result",
        "measure",
        "_subclasses.fake_tensor",
        "DataDependentOutputException.__init__",
    ),
)
NEW_SYMBOLS = tuple(
    _row(f"new-{kind}", "measure", _SHAPES, f"ShapeEnv.create_unbacked_sym{kind}")
    for kind in ("int", "float", "bool")
)

# The script's own calls of the compiler
COMPILE = _row("compile", "optional", "", "compile", "model")
OPTIMIZE = _row("optimize", "optional", "_dynamo", "optimize")
EXPORT = _row("export", "optional", "export", "export", "mod args kwargs")
EXPORT_FOR_TRAINING = _row("export-for-training", "optional", "export", "export_for_training")
ONNX_EXPORT = _row("onnx-export", "optional", "onnx", "export", "model args")
SAVE = _row("export-save", "optional", "export", "save", "ep f")
LOAD = _row("export-load", "optional", "export", "load", "f")
AS_MODULE = _row("export-module", "optional", "export", "ExportedProgram.module")
DECOMPOSE = _row("export-decompose", "optional", "export", "ExportedProgram.run_decompositions")
PACKAGE = _row("aoti-package", "optional", "_inductor", "aoti_compile_and_package")
LOAD_PACKAGE = _row("aoti-load", "optional", "_inductor", "aoti_load_package", "path")

# The eager oracle
BACKWARD = _row("backward", "needed", "", "autograd._engine_run_backward")
SEQUENCE_NUMBER = _row("sequence-number", "needed", "", "autograd._get_sequence_nr")
FILL_EMPTY = _row("fill-empty", "needed", "", "_C._set_deterministic_algorithms")
IS_TRANSFORMED = _row("functorch", "needed", "", "_C._functorch.is_functorch_wrapped_tensor")
MODULE_HOOKS = _row("module-hooks", "optional", "nn.modules.module", "_global_forward_hooks")
SAME_DRAWS = _row("fallback-random", "optional", "_inductor.config", "fallback_random")
SAME_CASTS = _row("precision-casts", "optional", "_inductor.config", "emulate_precision_casts")

# Measurements
COUNTERS = _row("counters", "measure", "_dynamo.utils", "counters")
GRAPHS = _row("graphs", "measure", "_dynamo.output_graph", "counters", mentions='"unique_graphs"]')
GRAPH_BREAKS = _row(
    "graph-breaks", "measure", "_dynamo.symbolic_convert", "", mentions='_stats("graph_break")'
)
FRAMES = _row(
    "frames",
    "measure",
    "_dynamo.convert_frame",
    "counters",
    mentions='["frames"]["total"] ["frames"]["ok"]',
)
NOT_COMPILED = _row(
    "not-compiled", "measure", "_dynamo.backends.common", "counters", mentions='["not_ok"]'
)
KERNELS = _row("kernels", "measure", "_inductor.metrics", "generated_kernel_count")
RECOMPILES = _row(
    "recompiles",
    "measure",
    "_dynamo.convert_frame",
    "get_and_maybe_log_recompilation_reasons get_and_maybe_log_recompilation_reason",
)
# Where compiling begins. The last one compiles a backward pass on its first use.
ENTRIES = (
    _row("enter-dynamo", "measure", "_dynamo.convert_frame", "_compile"),
    _row("enter-export", "measure", "export._trace", "_export"),
    _row("enter-training-export", "measure", "export._trace", "_export_for_training"),
    _row("enter-inductor", "measure", "_inductor.compile_fx", "compile_fx"),
    _row("enter-backward", "measure", "_inductor.compile_fx", "compile_fx_inner"),
)
# Each returns once for every graph that its stage finishes.
STAGES = {
    "Dynamo": _row(
        "dynamo-stage", "measure", "_dynamo.output_graph", "OutputGraph.call_user_compiler"
    ),
    "export": _row("export-stage", "measure", "export._trace", "_produce_aten_artifact"),
    "AOTAutograd": _row(
        "aot-stage",
        "measure",
        "_functorch.aot_autograd",
        "create_aot_state _create_aot_dispatcher_function",
    ),
    "Inductor": _row(
        "inductor-stage", "measure", "_inductor.graph", "GraphLowering.compile_to_module"
    ),
}

# Experiments
CAPTURE_GRAPH = _row(
    "capture-graph", "needed", "_dynamo.output_graph", "OutputGraph.call_user_compiler", "self gm"
)
CAPTURE_CODE = _row("capture-code", "needed", "_inductor.graph", "GraphLowering.save_output_code")
BISECTOR = _row(
    "bisector", "optional", "_inductor.compiler_bisector", "CompilerBisector.disable_subsystem"
)

# Simulating a GPU
COUNT_GPUS = _row("count-gpus", "simulation", "", "_C._cuda_getDeviceCount")
STORAGE_AT = _row("storage-at", "simulation", "", "_C._construct_storage_from_data_pointer")
NO_FUNCTION_MODES = _row("no-function-modes", "simulation", "", "_C.DisableTorchFunction")
KERNELS_OF_KEY = _row(
    "kernels-of-key", "simulation", "", "_C._dispatch_get_registrations_for_dispatch_key"
)
SCHEMA = _row("schema", "simulation", "", "_C._get_schema")
FAKE_MODE = _row("fake-mode", "simulation", "_subclasses.fake_tensor", "FakeTensorMode")
DECOMPOSITIONS = _row("decompositions", "simulation", "_decomp", "decomposition_table")
STATIC_LAUNCHER = _row(
    "static-launcher", "simulation", "_inductor.config", "use_static_cuda_launcher"
)
INDUCTOR_CONFIG = _row("inductor-config", "simulation", "_inductor", "config")
CUDA_GRAPHS = _row("cuda-graphs", "simulation", "_inductor.compile_fx", "cudagraphify", "model")
INDUCTOR_TIMER = _row(
    "inductor-timer", "simulation", "_inductor.runtime.benchmarking", "benchmarker.benchmark_gpu"
)
_DRIVER = "triton.backends.nvidia.driver"
TRITON_UTILITIES = _row("triton-utilities", "simulation", _DRIVER, "CudaUtils")
TRITON_LAUNCHER = _row("triton-launcher", "simulation", _DRIVER, "CudaLauncher")
TRITON_CACHE = _row(
    "triton-cache", "simulation", "triton.runtime.cache", "get_cache_manager", "key"
)
TRITON_TIMER = _row("triton-timer", "simulation", "triton.testing", "do_bench")

# Speed-ups
ISA_LIST = _row("isa-list", "speed-up", "_inductor.cpu_vec_isa", "valid_vec_isa_list")
ISA_CHECK = _row(
    "isa-check", "speed-up", "_inductor.cpu_vec_isa", "VecISA.check_build", "self code"
)
ISA_KEY = _row("isa-key", "speed-up", "_inductor.cpu_vec_isa", "_get_isa_dry_compile_fingerprint")
ISA_LOADER = _row("isa-loader", "speed-up", "_inductor.cpu_vec_isa", "VecISA._avx_py_load")
HEADER = _row("header", "speed-up", "_inductor.codecache", "_precompile_header")
HEADER_FOLDER = _row("header-folder", "speed-up", "_inductor.codecache", "_HEADER_DIR")
HEADER_LOCKS = _row("header-locks", "speed-up", "_inductor.codecache", "_HEADER_LOCK_DIR")
BUILD_KERNEL = _row("build-kernel", "speed-up", "_inductor.cpp_builder", "CppBuilder.build")
COMPILER = _row("compiler", "speed-up", "_inductor.cpp_builder", "get_cpp_compiler")
COMPILER_VERSION = _row(
    "compiler-version", "speed-up", "_inductor.cpp_builder", "get_compiler_version_info"
)
CACHE_KEYS = {  # by the package whose files each one hashes
    "torch": _row("torch-key", "speed-up", "_inductor.codecache", "torch_key"),
    "triton": _row("triton-key", "speed-up", "_inductor.runtime.triton_compat", "triton_key"),
}
PATTERNS = tuple(
    _row(f"{stage}-patterns", "speed-up", f"_inductor.fx_passes.{stage}", "lazy_init")
    for stage in ("pre_grad", "joint_graph", "post_grad")
)
# The `caught` oracle need not follow these.
UNTRACED_WORK = (
    _row("untraced-dynamo", "speed-up", "_dynamo.convert_frame", "_compile"),
    _row("untraced-export", "speed-up", "export._trace", "_export_for_training"),
    _row("untraced-inductor", "speed-up", "_inductor.compile_fx", "compile_fx_inner"),
)
DEBUG_FOLDER = _row("debug-folder", "speed-up", "_dynamo.config", "debug_dir_root")
CACHE_FOLDER = _row("cache-folder", "speed-up", "_inductor.runtime.runtime_utils", "cache_dir")
LAZY_MODULES = _row("lazy-modules", "speed-up", "", "_lazy_modules")
# A warm parent imports those of these that exist. torch.compile or torch.export would anyway.
PRELOADED = (
    "torch._inductor",
    "torch._dynamo",
    "torch._dynamo.backends.debugging",
    "torch._functorch.aot_autograd",
    "torch._inductor.compile_fx",
    "torch._inductor.scheduler",
    "torch._inductor.codegen.cpp",
    "torch._inductor.codegen.cpp_wrapper_cpu_array_ref",
    "torch._inductor.codegen.cpp_wrapper_gpu",
    "torch._inductor.codegen.cuda_combined_scheduling",
    "torch._inductor.codegen.halide",
    "torch._inductor.codegen.mps",
    "torch._inductor.codegen.pallas",
    "torch._inductor.codegen.wrapper_fxir",
    "torch.export._trace",
    "torch.utils.cpp_extension",
    "sympy.combinatorics",
    "sympy.physics.units",
    "sympy.tensor.tensor",
)
