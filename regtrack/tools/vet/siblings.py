"""A repro's siblings: its own first compiled call at other sizes, backwards and exported."""

import ast
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from regtrack.tools.hunt.programs import (
    MODES,
    PRODUCERS,
    Operator,
    Program,
    dims_to_cut,
    plain_program,
)
from regtrack.tools.importing.rewriting import after_preamble
from regtrack.tracker.catalog.header import without_header
from regtrack.tracker.model.repro import Repro

_MOST_OPERATORS = 4
_LARGE = 10**6  # more than a mask has
# This goes before the repro. The shapes are part of the result, since a wrong one shows only there.
_BEFORE = """\
import sys
import unittest

import torch
from torch.utils._pytree import tree_leaves, tree_map

SIZES, BACKWARD, EXPORTED = {sizes!r}, {backward!r}, {exported!r}
stock_compile, stock_export = torch.compile, torch.export.export


def sized(inputs, size):
    '''Masks keep so many. Without one, integers are so large, or so many are positive.'''
    tensors = [each for each in tree_leaves(inputs) if torch.is_tensor(each)]
    masks = [each for each in tensors if each.dtype == torch.bool]
    chosen = masks or [each for each in tensors if not each.is_floating_point()] or tensors[:1]

    def changed(each):
        if not torch.is_tensor(each):
            return each
        made = each.detach().clone()
        if size is not None and any(each is other for other in chosen):
            first = torch.arange(each.numel(), device=each.device).view(each.shape) < size
            if each.is_floating_point():
                made = (made.abs() + 1) * first
            elif masks:
                made = first
            else:
                made.fill_(size if size < {large} else 2 * int(made.max()) + 1)
        return made.requires_grad_(made.is_floating_point() and (BACKWARD or each.requires_grad))

    return tree_map(changed, inputs)


class WithShapes(torch.nn.Module):
    def __init__(self, model):
        super().__init__()
        self.model = model

    def forward(self, args, kwargs):
        leaves = tree_leaves(self.model(*args, **kwargs))
        result = [each for each in leaves if torch.is_tensor(each)]
        return result, [torch.ones(each.shape) for each in result]


def results(function, inputs):
    torch.manual_seed(0)
    result = function(*inputs)
    leaves = [each for each in tree_leaves(inputs) if getattr(each, "requires_grad", False)]
    losses = [each.abs().square().sum() for each in result[0] if each.requires_grad]
    if not (BACKWARD and leaves and losses):
        return result
    return result, torch.autograd.grad(sum(losses), leaves, materialize_grads=True)


def compare(model, inputs, options, is_exported):
    torch.compile, torch.export.export = stock_compile, stock_export
    eager, expected = WithShapes(model), {{}}
    for size in SIZES:
        try:
            expected[size] = results(eager, sized(inputs, size))
        except Exception:
            pass
    if not expected:
        raise unittest.SkipTest("eager refuses these inputs")
    if is_exported:
        compiled = stock_export(eager, sized(inputs, None), **options).module()
    else:
        backend = options.get("backend", "inductor")
        options["backend"] = "aot_eager" if backend == "eager" else backend
        compiled = stock_compile(eager, **options)
    for size, wanted in expected.items():
        torch.testing.assert_close(results(compiled, sized(inputs, size)), wanted, equal_nan=True)
    sys.exit(0)


def compile_sibling(model=None, **options):
    if sys._getframe(1).f_globals["__name__"].startswith("torch."):
        return stock_compile(model, **options)
    if model is None:
        return lambda later: compile_sibling(later, **options)
    options = {{}} if EXPORTED else options
    return lambda *args, **kwargs: compare(model, (args, kwargs), options, EXPORTED)


def export_sibling(model, args, kwargs=None, *, strict=False, **_):
    compare(model, (args, kwargs or {{}}), {{"strict": strict}}, True)


torch.compile, torch.export.export = compile_sibling, export_sibling
"""
_AFTER = '\nraise unittest.SkipTest("the repro made no compiled call")\n'


def own_siblings(repro: Repro) -> dict[str, str]:
    """Scripts, by name. A size of None is the repro's own."""
    small = [0, 1, 2]
    ways = {f"size {size}": ([size], False, False) for size in small}
    ways["a large size"] = [_LARGE], False, False
    every: list[int | None] = [None, *small]
    scripts = {}
    for name, (sizes, backward, exported) in {
        **ways,
        "the backward": (every, True, False),
        "export": (every, False, True),
    }.items():
        before = _BEFORE.format(sizes=sizes, backward=backward, exported=exported, large=_LARGE)
        scripts[name] = after_preamble(without_header(repro.source), before) + _AFTER
    return scripts


def operator_names(repro: Repro, changed_code: str) -> list[str]:
    """What op_db may call the operators of the repro, and those that the patched code names."""
    calls = (node.func for node in ast.walk(repro.tree) if isinstance(node, ast.Call))
    names = []
    for function in (each for each in calls if isinstance(each, ast.Attribute)):
        whole = re.sub(r"^F\.", "nn.functional.", ast.unparse(function).removeprefix("torch."))
        names += [whole, function.attr]
    for name in re.findall(r"\baten\._?(\w+)", changed_code):
        names += [name, name.replace("_", ".", 1), f"nn.functional.{name}"]
    return [name for name in dict.fromkeys(names) if re.fullmatch(r"[a-z][\w.]*", name)]


def related_programs(operators: Sequence[Operator], device: str) -> Iterator[Program]:
    """Each operator in each mode, and with each other producer of its size."""
    for operator in [each for each in operators if each.samples][:_MOST_OPERATORS]:
        for dim in dims_to_cut(operator.samples[0])[-2:]:
            yield from (replace(plain_program(operator, mode, device), dim=dim) for mode in MODES)
            first = replace(plain_program(operator, MODES[0], device), dim=dim, backward=False)
            yield from (replace(first, producer=producer) for producer in PRODUCERS)
