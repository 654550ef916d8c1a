"""For experiments: what is in the graphs that Dynamo hands to a backend."""

from __future__ import annotations

import os
import re
from typing import Any, Iterator

from . import recording

_FRAME = re.compile(r'File "([^"]+)", line (\d+), in (\S+)(?:\n +(?!File ")(.*))?')


def is_operator(node: Any) -> bool:
    return bool(node.op.startswith("call_"))


def operators(torch: Any, graph: Any) -> Iterator[Any]:
    """With those of its subgraphs, such as the branches of a cond."""
    for part in graph.modules():
        if isinstance(part, torch.fx.GraphModule):
            yield from filter(is_operator, part.graph.nodes)


def frames_of(torch: Any, node: Any) -> list[tuple[str, int, str, str]]:
    """The file, line, function and code of each call that led to a node, less torch's own."""
    root = os.path.dirname(torch.__file__) + os.sep
    found = _FRAME.findall(node.meta.get("stack_trace") or "")
    return [
        (file, int(line), function, code)
        for file, line, function, code in found
        if not file.startswith(root)
    ]


def inputs_of(graph: Any, examples: Any) -> dict[str, Any]:
    """What each argument of the graph's code was, by its name."""
    placeholders = [node for node in graph.graph.nodes if node.op == "placeholder"]
    described = {}
    for node, example in zip(placeholders, examples):
        hint = getattr(getattr(example, "node", None), "hint", None)  # of a symbolic number
        try:
            about = recording.describe(example if hint is None else hint)
        except Exception:  # sparse, or otherwise without plain values
            about = {"kind": "unknown"}
        sizes = getattr(node.meta.get("example_value"), "shape", ())
        about["dynamic"] = [place for place, size in enumerate(sizes) if type(size) is not int]
        described[str(node.target)] = about
    return described


def assumptions(output_graph: Any, graph: Any) -> str:
    """The sizes of its inputs, which show the dynamic ones, and the guards on those so far."""
    inputs = (node for node in graph.graph.nodes if node.op == "placeholder")
    sizes = [tuple(getattr(node.meta.get("example_value"), "shape", ())) for node in inputs]
    guards = getattr(getattr(output_graph, "shape_env", None), "guards", ())
    return f"sizes {sizes}\nguards {[guard.expr for guard in guards]}"
