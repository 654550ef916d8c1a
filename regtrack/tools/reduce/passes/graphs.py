"""A graph that Dynamo captured, written as a script. It stands in for a library's model."""

import ast
import keyword
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from regtrack.tools.reduce.passes.isolating import compile_options, settings_of
from regtrack.tools.reduce.passes.tidying import applied
from regtrack.tools.reduce.passes.values import tensor_makers
from regtrack.tools.scripts.script import Script, TreeEdit
from regtrack.tools.scripts.syntax import fresh, undefined

_IMPORTS = "import math\nimport operator\nimport torch\nfrom math import inf, nan\n"
_IMPORTS += "from torch import device\n"
_FREED = re.compile(r";  [\w =]+ = None")
_NOISE = {"l", "g", "self", "modules", "parameters", "buffers", "args", "kwargs"}


def _short_name(name: str, taken: set[str]) -> str:
    """l_self_modules_fc_parameters_weight_ becomes fc_weight."""
    words = [word for word in name.lower().split("_") if word and word not in _NOISE]
    short = "_".join(words[-2:])
    new = fresh(short if short.isidentifier() and not keyword.iskeyword(short) else "value", taken)
    taken.add(new)
    return new


def _function(code: str) -> tuple[ast.FunctionDef, list[str]] | None:
    """Its forward as a plain function, and its arguments' old names. None with subgraphs."""
    code = re.sub(r"\bmath_(\w+)\(", r"math.\1(", _FREED.sub("", code))
    function, *others = Script(code).tree.body
    if others or not isinstance(function, ast.FunctionDef):
        return None
    arguments = function.args.args[1:]
    given = [argument.arg for argument in arguments]
    taken = {node.id for node in ast.walk(function) if isinstance(node, ast.Name)} | {"graph"}
    names = {name: _short_name(name, taken) for name in given}
    # Each argument is first copied to a variable of its own.
    for statement in list(function.body):
        match statement:
            case ast.Assign([ast.Name(copy)], ast.Name(argument)) if argument in given:
                names[copy] = names[argument]
                function.body.remove(statement)
    for node in ast.walk(function):
        if isinstance(node, ast.Name):
            node.id = names.get(node.id, node.id)
    function.name = "graph"
    function.args.args = [ast.arg(names[name]) for name in given]
    return function, given


def _inputs(function: ast.FunctionDef, values: list[Mapping[str, Any]]) -> Iterator[str]:
    for argument, value in zip(function.args.args, values, strict=True):
        is_tensor = value["kind"] == "Tensor"
        made = next(tensor_makers(dict(value))) if is_tensor else value["literal"]
        yield f"{argument.arg} = {made}"
        for dimension in value["dynamic"]:
            yield f"torch._dynamo.maybe_mark_dynamic({argument.arg}, {dimension})"


def graph_scripts(script: Script, code: str, inputs: Mapping[str, Any]) -> Iterator[str]:
    """Ways to compile and use one graph as `script` does. `inputs` describes its arguments."""
    with suppress(SyntaxError, ValueError, TypeError, KeyError):  # a script can report anything
        parsed = _function(code)
        if parsed is None:
            return
        function, given = parsed
        values = [inputs[name] for name in given]
        arguments = ", ".join(argument.arg for argument in function.args.args)
        run = f"torch.compile(graph{compile_options(script)})({arguments})"
        uses = [run, f"torch.testing.assert_close({run}, graph({arguments}))"]
        if any(value.get("requires_grad") for value in values) and "backward" in script.source:
            uses[0] = f"sum(each.sum() for each in {run} if each.requires_grad).backward()"
        settings = [ast.unparse(each) for each in settings_of(script)]
        head = [_IMPORTS, *settings, ast.unparse(function), *_inputs(function, values)]
        for use in uses[: 2 if "assert_close" in script.source else 1]:
            made = Script("\n".join([*head, use]))
            tidy = applied(made, TreeEdit("tidy", 0, {}), thorough=False)
            if tidy and not undefined(tidy.tree):
                yield tidy.source
