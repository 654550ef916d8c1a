"""For `ablate`: the graph, and the operator in it, at which a compiled value first goes wrong.

Each graph that Dynamo made is run compiled and in eager, on copies of its real inputs. In one that
differs, a bisection finds the shortest beginning that still does. Its last operator is the answer.
A beginning returns all values that the rest would have used, so its fusions mostly stay the same.
"""

from __future__ import annotations

import copy
import os
import re
from typing import Any, Callable, NamedTuple

from ..hooking import untraced
from .graphs import frames_of, is_operator

_CHECKED_CALLS = 3  # of each graph
_KERNEL = re.compile(r"\b((?:cpp|triton)_\w*fused\w*|extern_kernels\.\w+)(?:\.run)?\(")
# As a share of the largest value, by the bytes of one number. Rounding stays well below these.
_TOLERANCE = {1: 0.2, 2: 0.04}
_USUAL_TOLERANCE = 1e-3


class _Ran(NamedTuple):
    """One run of a graph. Its inputs are among the values, since it may change them."""

    values: list[Any]
    gradients: list[Any]


def _operator_name(node: Any) -> str:
    target = node.target
    return str(target if isinstance(target, str) else getattr(target, "__name__", target))


class Locator:
    """Checks every graph's first calls. `tell` gets the first finding, and the trial then ends."""

    def __init__(self, torch: Any, code: list[str], tell: Callable[[dict[str, Any]], None]) -> None:
        self._torch = torch
        self._code = code  # all that Inductor has generated, which grows as it compiles
        self._tell = tell
        self._graphs = 0
        self._searching = False

    def watch(self, output_graph: Any, graph: Any, compile_it: Callable[[], Any]) -> Any:
        """Have the backend compile a graph. Returns what Dynamo is to call in its place."""
        if self._searching:
            return compile_it()
        self._graphs += 1
        number = self._graphs
        eager = self._beginning(graph, None)  # the backend may change the original
        backend = output_graph.compiler_fn
        known = len(self._code)
        compiled = compile_it()
        code = self._code[known:]
        calls: list[None] = []

        @untraced
        def checked(*args: Any) -> Any:
            if len(calls) < _CHECKED_CALLS:
                calls.append(None)
                self._check(number, eager, compiled, backend, args, code)
            return compiled(*args)

        return checked

    def _beginning(self, module: Any, count: int | None) -> Any:
        """A copy of the graph that stops after so many operators, or with None the whole."""
        fx = self._torch.fx
        if count is None:
            return fx.GraphModule(module, copy.deepcopy(module.graph))
        dropped = set(list(filter(is_operator, module.graph.nodes))[count:])
        graph = fx.Graph()
        copies: dict[Any, Any] = {}
        for node in module.graph.nodes:
            if node not in dropped and node.op != "output":
                copies[node] = graph.node_copy(node, copies.__getitem__)
        live = [
            copied
            for node, copied in copies.items()
            if is_operator(node) and any(user not in copies for user in node.users)
        ]
        graph.output(tuple(live))
        return fx.GraphModule(module, graph)

    def _tensors(self, value: Any) -> list[Any]:
        if isinstance(value, (list, tuple)):
            return [each for item in value for each in self._tensors(item)]
        return [value] if isinstance(value, self._torch.Tensor) else []

    def _run(self, function: Any, args: tuple[Any, ...]) -> _Ran:
        torch = self._torch
        given = copy.deepcopy([a.detach() if isinstance(a, torch.Tensor) else a for a in args])
        leaves = []
        for place, arg in enumerate(args):
            if getattr(arg, "requires_grad", False):
                leaves.append(given[place].requires_grad_())
                if not arg.is_leaf:  # the graph may write to it
                    given[place] = given[place].clone()
        torch.manual_seed(0)
        outputs = self._tensors(function(*given))
        values = [each.detach().clone() for each in (*outputs, *self._tensors(given))]
        ends = [each for each in outputs if each.requires_grad]
        if not (ends and leaves):
            return _Ran(values, [])
        torch.manual_seed(1)
        seeds = [torch.randn(end.shape).to(end) for end in ends]
        found = torch.autograd.grad(ends, leaves, seeds, allow_unused=True)
        gradients = [torch.zeros_like(x) if g is None else g for x, g in zip(leaves, found)]
        return _Ran(values, gradients)

    def _differs(self, got: Any, want: Any) -> bool:
        if (got.shape, got.dtype) != (want.shape, want.dtype):
            return True
        if not (want.is_floating_point() or want.is_complex()) or not want.numel():
            return not self._torch.equal(got, want)
        share = _TOLERANCE.get(want.element_size(), _USUAL_TOLERANCE)
        if want.is_floating_point():
            got = got.double()
            want = want.double()
        largest = want.abs().nan_to_num(0, 0, 0).max().item()
        close = self._torch.isclose(got, want, share, share * max(largest, 1e-3), equal_nan=True)
        return not close.all()

    def _direction(self, compiled: Any, eager: Any, args: tuple[Any, ...]) -> str:
        """`forward` or `backward` if the two differ in that pass, or else an empty string."""
        want = self._run(eager, args)
        got = self._run(compiled, args)
        if any(map(self._differs, got.values, want.values)):
            return "forward"
        return "backward" if any(map(self._differs, got.gradients, want.gradients)) else ""

    def _check(
        self,
        number: int,
        eager: Any,
        compiled: Any,
        backend: Any,
        args: tuple[Any, ...],
        code: list[str],
    ) -> None:
        torch = self._torch
        known = len(self._code)
        self._searching = True
        try:
            with torch.random.fork_rng(devices=[]):
                direction = self._direction(compiled, eager, args)
        except Exception:  # inputs that cannot be copied, or a graph that cannot run alone
            return
        finally:
            self._searching = False
        if not direction:
            return
        code = [*code, *self._code[known:]]  # the backward pass is compiled on its first use
        found: dict[str, Any] = {"graph": number, "direction": direction}
        self._tell(found)
        self._searching = True
        found.update(self._first_wrong(eager, backend, args, direction, code))
        self._tell(found)
        os._exit(0)

    def _is_wrong(self, part: Any, backend: Any, args: tuple[Any, ...]) -> str | None:
        """The direction in which it differs. None if it cannot be compiled by itself."""
        torch = self._torch
        nodes = part.graph.nodes
        inputs = [node.meta.get("example_value") for node in nodes if node.op == "placeholder"]
        dynamic = any(isinstance(each, torch.SymInt) for each in inputs)
        captures = {"capture_scalar_outputs": True, "capture_dynamic_output_shape_ops": True}
        try:
            with torch._dynamo.config.patch(captures):
                compiled = torch.compile(part.forward, backend=backend, dynamic=dynamic)
                return self._direction(compiled, part, args)
        except Exception:
            return None

    def _first_wrong(
        self, eager: Any, backend: Any, args: tuple[Any, ...], direction: str, code: list[str]
    ) -> dict[str, Any]:
        """The keys of a finding that name the operator. Empty if no beginning is wrong."""
        nodes = list(filter(is_operator, eager.graph.nodes))
        right = 0
        wrong = len(nodes)
        own_code = code
        untried = set(range(1, wrong))
        while between := sorted(count for count in untried if right < count < wrong):
            count = between[len(between) // 2]
            untried.remove(count)
            known = len(self._code)
            verdict = self._is_wrong(self._beginning(eager, count), backend, args)
            if verdict:
                wrong = count
                own_code = self._code[known:]
            elif verdict is not None:
                right = count
        # If only the whole is wrong, the search may have been blind and not the others right.
        # Dynamo skips a graph module that was made while it traced, so the whole is copied anew.
        whole = self._beginning(eager, None)
        if wrong == len(nodes) > 1 and not self._is_wrong(whole, backend, args):
            return {}
        node = nodes[wrong - 1]
        file, line, _, text = (frames_of(self._torch, node) or [("", 0, "", "")])[-1]
        name = _operator_name(node)
        return {
            "operator": name,
            "file": file,
            "line": line,
            "code": text[:200],
            "among": wrong - right,
            "kernels": _kernels(name, code, own_code, direction),
        }


def _kernels(operator: str, whole: list[str], part: list[str], direction: str) -> list[str]:
    """Those that are named after the operator. Failing that, the one that ends the wrong part."""

    def called(texts: list[str]) -> list[str]:
        of_direction = texts[-1:] if direction == "backward" else texts[:1]
        return list(dict.fromkeys(_KERNEL.findall("".join(of_direction))))

    named = [each for each in called(whole) if f"_{operator.strip('_')}_" in f"{each}_"]
    edge = called(part)[:1] if direction == "backward" else called(part)[-1:]
    words = {word for each in edge for word in re.findall("[a-z]+", each)}
    holding = [each for each in called(whole) if words and words <= {*re.findall("[a-z]+", each)}]
    return (named or holding or edge)[:3]
