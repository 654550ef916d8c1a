"""The settings, options and fallbacks that may avoid a bug, each as code to paste."""

import re
import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from regtrack.tools.ablate.result import Ablation
from regtrack.tools.ablate.steps import CAPTURES
from regtrack.tracker.model.trial import Use

# By the module of settings: those that turn one optimisation off.
_INDUCTOR = {
    "pattern_matcher": False,
    "allow_buffer_reuse": False,
    "inplace_buffers": False,
    "layout_optimization": False,
    "comprehensive_padding": False,
    "joint_graph_constant_folding": False,
    "split_reductions": False,
    "epilogue_fusion": False,
    "loop_ordering_after_fusion": False,
    "emulate_precision_casts": True,
    "fallback_random": True,
    "cpp.simdlen": 1,
    "max_fusion_size": 1,
    "force_disable_caches": True,
}
_FUNCTORCH = {
    "cse": False,
    "donated_buffer": False,
    "view_replay_for_aliased_outputs": False,
    "treat_parameters_as_free_to_save": False,
    "backward_pass_autocast": "off",
}
_DYNAMO = {"specialize_float": True, "automatic_dynamic_shapes": False, "specialize_int": True}
_FALLBACK = """\
from torch._inductor.lowering import make_fallback
from torch._inductor.decomposition import decompositions, remove_decompositions

remove_decompositions(decompositions, [{operator}])
make_fallback({operator}, warn=False)"""
_WRAPPER = """\
def compile_with_workaround(*args, stock=torch.compile, **options):
{body}
    return stock(*args, **{options})


torch.compile = compile_with_workaround"""


@dataclass(frozen=True)
class Candidate:
    """One change. `summary` says it to a person, who would rather edit the script itself."""

    summary: str
    code: str
    uncompiled: tuple[str, range] = ("", range(0))  # the file and lines that it says it leaves so


def with_torch(code: str) -> str:
    separator = "\n" if code.startswith("from ") else "\n\n\n"
    return f"import torch{separator}{code}\n"


def when_compiling(statements: str, **options: object) -> str:
    """Code that runs these statements at each call of torch.compile, and overrides its options.

    By then the script has defined its own functions, and has made its own settings.
    """
    given = "options"
    if options:
        pairs = ", ".join(f'"{name}": {value!r}' for name, value in options.items())
        given = f"{{**options, {pairs}}}"
    code = _WRAPPER.format(body=textwrap.indent(statements, "    "), options=given)
    return code.replace(":\n\n", ":\n")


def _setting(module: str, name: str, value: object, source: str) -> Candidate:
    """`source` is the script's. If that makes the same setting, ours has to come after it."""
    statement = f"torch.{module}.config.{name} = {value!r}".replace("'", '"')
    is_scripts_own = re.search(rf"\b{re.escape(name)}\b", source)
    code = when_compiling(statement) if is_scripts_own else statement
    return Candidate(f"Set {statement}", f"import torch.{module}.config\n\n{code}\n")


def setting_groups(layer: str | None, source: str) -> Iterator[list[Candidate]]:
    """For each layer at or below the failing one, settings that can all be made at once."""
    if layer == "inductor":
        yield [_setting("_inductor", *each, source) for each in _INDUCTOR.items()]
    if layer in ("inductor", "aot_autograd"):
        yield [_setting("_functorch", *each, source) for each in _FUNCTORCH.items()]
    yield [_setting("_dynamo", *each, source) for each in _DYNAMO.items()]


def together(group: Sequence[Candidate]) -> str:
    """All of them, less any setting that the build does not have."""
    blocks = (textwrap.indent(each.code, "    ") for each in group)
    return "".join(f"try:\n{block}except AttributeError:\n    pass\n" for block in blocks)


def tracing_changes(uses: Sequence[Use], source: str) -> Iterator[Candidate]:
    """Other options of torch.compile, and ways to leave data-dependent sizes out of the graph."""
    compiles = [use for use in uses if use["api"] == "compile"]
    options: list[tuple[str, object]] = []
    for value in (False, True):
        if any(use.get("dynamic") is not value for use in compiles):
            options.append(("dynamic", value))
    if any(use.get("mode") not in (None, "default") for use in compiles):
        options.append(("mode", "default"))
    is_fullgraph = any(use.get("fullgraph") for use in compiles)
    if is_fullgraph:
        options.append(("fullgraph", False))
    for name, option in options:
        code = with_torch(when_compiling("", **{name: option}))
        yield Candidate(f"Give torch.compile {name}={option!r}", code)
    if not compiles:
        return
    captures = [name for name in CAPTURES if name in source]
    value = not captures
    statements = [f"torch._dynamo.config.{name} = {value}" for name in captures or CAPTURES]
    summary = f"Set {' and '.join(statements)}"
    more = {"fullgraph": False} if is_fullgraph and captures else {}
    if more:
        summary += ", and give torch.compile fullgraph=False"
    yield Candidate(summary, with_torch(when_compiling("\n".join(statements), **more)))


def _operators(ablation: Ablation, error: str) -> list[str]:
    """The names of those that the ablation or the error points to."""
    names = re.findall(r"target: (?:aten|prims)\.(\w+)", error)
    if ablation.step and ablation.subsystem in ("lowerings", "decomposition"):
        names.append(re.sub(r"^(aten|prims)\.|(_\d+|\.\w+)$", "", ablation.step))
    if ablation.location:
        names.append(ablation.location.operator.strip("_"))
    return [name for name in dict.fromkeys(names) if re.fullmatch(r"[a-z]\w*", name, re.A)]


def aimed_changes(ablation: Ablation, error: str, source: str) -> Iterator[Candidate]:
    """Turning off just the pass or the lowering that the ablation names."""
    if ablation.subsystem and ablation.subsystem.endswith("_passes"):
        if ablation.step and re.fullmatch(r"\w+", ablation.step, re.A):
            yield _setting("_inductor", "disabled_passes", ablation.step, source)
        yield _setting("_inductor", f"use_{ablation.subsystem}", False, source)
    if ablation.subsystem == "cudagraphs":
        yield _setting("_inductor", "triton.cudagraphs", False, source)
    if ablation.backend in ("inductor", "aot_eager_decomp_partition"):
        for name in _operators(ablation, error):
            code = with_torch(_FALLBACK.format(operator=f"torch.ops.aten.{name}"))
            yield Candidate(f"Have Inductor call eager's own kernel for aten.{name}", code)
