"""The functions that torch.compiler.disable could be put on, the smallest first."""

import ast
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from regtrack.support.errors import InputError
from regtrack.support.text import read_text
from regtrack.tools.workaround.candidates import Candidate, when_compiling, with_torch
from regtrack.tracker.model.frames import Owner, guessed_owner
from regtrack.tracker.model.repro import Repro
from regtrack.tracker.model.script import parse

_FRAME = re.compile(r'File "([^"]+)", line (\d+), in ')
_PACKAGES = re.compile(r".*/(?:site|dist)-packages/|.*/layers/\w+/")
_WRAPPED = ("staticmethod", "classmethod", "property")


class _Function(NamedTuple):
    """A function or method that can be named from outside its file."""

    module: str  # empty for the script itself
    name: str  # with its class
    wrapper: str  # such as staticmethod
    is_library: bool
    file: str
    lines: range


def lines_in(message: str) -> list[tuple[str, int]]:
    """The files and lines of the user's code that Dynamo quotes in an error."""
    quoted = _FRAME.findall(message)
    return [(file, int(line)) for file, line in quoted if guessed_owner(file) is not Owner.TORCH]


def _module_of(file: str, repro: Repro) -> str | None:
    """The name by which the script can import a file."""
    if file == str(repro.path):
        return ""
    relative = _PACKAGES.sub("", file).removeprefix(f"{repro.path.parent}/")
    name = relative.removesuffix(".py").removesuffix("/__init__").replace("/", ".")
    return name if all(part.isidentifier() for part in name.split(".")) else None


def _definitions(
    body: Sequence[ast.stmt], prefix: str = ""
) -> Iterator[tuple[str, ast.FunctionDef]]:
    for node in body:
        if isinstance(node, ast.FunctionDef):
            yield prefix + node.name, node
        elif isinstance(node, ast.ClassDef):
            yield from _definitions(node.body, f"{prefix}{node.name}.")


def _functions_by_line(file: str, repro: Repro) -> dict[int, _Function]:
    module = _module_of(file, repro)
    tree = None
    with suppress(InputError):
        tree = repro.tree if module == "" else parse(read_text(Path(file)))
    if module is None or tree is None:
        return {}
    found: dict[int, _Function] = {}
    for name, node in _definitions(tree.body):
        decorators = [ast.unparse(each) for each in node.decorator_list]
        wrapper = next((each for each in decorators if each in _WRAPPED), "")
        if wrapper not in ("classmethod", "property") and "compile" not in "".join(decorators):
            lines = range(node.lineno, (node.end_lineno or 0) + 1)
            function = _Function(module, name, wrapper, bool(_PACKAGES.match(file)), file, lines)
            found |= dict.fromkeys(lines, function)
    return found


def _candidate(function: _Function, *, is_fullgraph: bool) -> Candidate:
    module = function.module
    name = function.name
    imports = ""
    if module and "." in name:
        imports = f"from {module} import {name.partition('.')[0]}\n\n"
    elif module:
        imports = f"import {module}\n\n"
        name = f"{module}.{name}"
    value = f"torch.compiler.disable({name})"
    statement = f"{name} = {function.wrapper}({value})" if function.wrapper else f"{name} = {value}"
    summary = f"Use torch.compiler.disable on {function.name}"
    if module:
        summary += f" in {module}"
    options = {}
    if is_fullgraph:
        options["fullgraph"] = False
        summary += ", and give torch.compile fullgraph=False"
    if not module:  # the script has yet to define it
        declared = statement if "." in name else f"global {name}\n{statement}"
        code = with_torch(when_compiling(declared, **options))
        added = code.count("\n") + 1  # the script begins so much later
        lines = range(function.lines.start + added, function.lines.stop + added)
        return Candidate(summary, code, (function.file, lines))
    code = f"import torch\n{imports}{statement}\n"
    if options:
        code += f"\n\n{when_compiling('', **options)}\n"
    return Candidate(summary, code, (function.file, function.lines))


def disablings(
    repro: Repro,
    traced: Iterable[tuple[str, int, int]],
    suspects: Iterable[tuple[str, int]],
    *,
    is_fullgraph: bool,
) -> list[Candidate]:
    """`traced` has the number of operators from each line. `suspects` are lines that go first."""
    by_file: dict[str, dict[int, _Function]] = {}

    def function_at(file: str, line: int) -> _Function | None:
        if file not in by_file:
            by_file[file] = _functions_by_line(file, repro)
        return by_file[file].get(line)

    sizes = Counter[_Function]()
    for file, line, count in traced:
        if function := function_at(file, line):
            sizes[function] += count
    first = [function for place in suspects if (function := function_at(*place))]
    rest = sorted(sizes, key=lambda function: (function.is_library, sizes[function]))
    return [_candidate(each, is_fullgraph=is_fullgraph) for each in dict.fromkeys(first + rest)]
