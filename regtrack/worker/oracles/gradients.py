"""What flows back through one compiled call, whenever the script runs a backward pass."""

from __future__ import annotations

import contextlib
import itertools
from typing import Any, Callable, Iterable, Iterator, Tuple

from ..hooking import Intercepted, is_present, untraced, wrap
from ..torch_hooks import BACKWARD

Edge = Tuple[int, int]  # a node's number, and which of its tensors
_numbers = itertools.count()


def _edge(node: Any, index: int) -> Edge:
    if hasattr(node, "variable"):
        return -1, id(node.variable)
    return node.metadata.setdefault("regtrack_number", next(_numbers)), index


def edge_of(tensor: Any) -> Edge:
    return _edge(tensor.grad_fn, tensor.output_nr) if tensor.grad_fn else (-1, id(tensor))


def _nodes(roots: Iterable[Any], enter: Callable[[Any], bool]) -> Iterator[Any]:
    seen = set()
    pending = [*roots]
    while pending:
        node = pending.pop()
        if node is not None and node not in seen and not hasattr(node, "variable") and enter(node):
            seen.add(node)
            yield node
            pending += [inner for inner, _ in node.next_functions]


class Region:
    """The part of the autograd graph that one call made. It lives as long as that does."""

    def __init__(
        self,
        start: int,
        inputs: dict[Edge, str],
        outputs: dict[str, Any],
        check: Callable[..., None],
    ) -> None:
        self.inputs = inputs
        self.check = check
        self.outputs: dict[Edge, str] = {}
        self.spent = False
        roots = (tensor.grad_fn for tensor in outputs.values())
        older = {number for number, _ in inputs}
        for node in _nodes(
            roots, lambda n: n._sequence_nr() >= start and _edge(n, 0)[0] not in older
        ):
            node.metadata["regtrack_region"] = self
        for name, tensor in outputs.items():
            if _region(tensor.grad_fn) is self:
                self.outputs.setdefault(edge_of(tensor), name)


def _region(node: Any) -> Region | None:
    region: Region | None = node.metadata.get("regtrack_region") if node is not None else None
    return region


class Flow:
    """The gradients that entered and left a region in one backward pass."""

    def __init__(self) -> None:
        self.entered: dict[str, Any] = {}
        self.left: dict[str, Any] = {}
        self.whole = True  # all of them went by known edges

    @staticmethod
    def add(sums: dict[str, Any], name: str | None, gradient: Any, sign: int = 1) -> None:
        if name is not None and gradient is not None:
            part = gradient.detach().to("cpu") * sign  # a third set may not fit on the card
            sums[name] = sums[name] + part if name in sums else part


def _listen(node: Any, region: Region, flow: Flow) -> list[Any]:
    number = _edge(node, 0)[0]
    edges = [_edge(*pair) if pair[0] is not None else None for pair in node.next_functions]

    @untraced
    def before(gradients: Any) -> None:
        for index, gradient in enumerate(gradients):
            flow.add(flow.entered, region.outputs.get((number, index)), gradient)

    @untraced
    def after(gradients: Any, _: Any) -> None:
        for edge, gradient in zip(edges, gradients):
            if edge:  # one output may feed another, and that part did not come from outside
                flow.add(flow.left, region.inputs.get(edge), gradient)
                flow.add(flow.entered, region.outputs.get(edge), gradient, -1)

    return [node.register_prehook(before), node.register_hook(after)]


def _tap(roots: list[Any], stack: contextlib.ExitStack[Any]) -> dict[Region, Flow]:
    flows: dict[Region, Flow] = {}
    links: list[Any] = [(None, tensor.grad_fn, tensor.output_nr) for tensor in roots]
    for node in _nodes((tensor.grad_fn for tensor in roots), lambda node: True):
        links += [(_region(node), *pair) for pair in node.next_functions]
        if (region := _region(node)) and not region.spent:
            for handle in _listen(node, region, flows.setdefault(region, Flow())):
                stack.callback(handle.remove)
    for source, node, index in links:
        if node is not None and (target := _region(node)) is not source:
            edge = _edge(node, index)
            if target in flows and edge not in target.outputs:
                flows[target].whole = False
            if source in flows and edge not in source.inputs:
                flows[source].whole = False
    return flows


def install(torch: Any, busy: Callable[[], bool]) -> bool:
    """False when this torch has no one place through which backward passes go."""
    tap = untraced(_tap)

    def backward(call: Intercepted) -> Any:
        roots, _, _, again, wanted = call.args[:5]
        tensors = [root for root in roots if isinstance(root, torch.Tensor)]
        with contextlib.ExitStack() as stack:
            flows = {} if busy() else tap(tensors, stack)
            result = call.proceed()
        for region, flow in flows.items():
            region.spent = again  # a second derivative enters by other ways
            region.check(flow, {id(tensor) for tensor in wanted} if wanted else None)
        return result

    wrap(BACKWARD, backward)
    return is_present(BACKWARD)
