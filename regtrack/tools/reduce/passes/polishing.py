"""Last edits that make a reduced script no shorter, but more like one that a person would write."""

import ast
import builtins
import keyword
import re
from collections.abc import Collection

from regtrack.tools.reduce.passes.tidying import applied
from regtrack.tools.scripts.script import Script, TreeEdit
from regtrack.tools.scripts.syntax import Changes, Function, assign, bound, reads, rewritten

_NUMBERED = re.compile(r"([A-Za-z]\w*?)(?:_\d+)+")


def _split_assignments(script: Script) -> Script:
    """`a, b = (x, y)` becomes two lines, unless y reads a."""
    changes: Changes = {}
    for node in ast.walk(script.tree):
        match node:
            case ast.Assign([ast.Tuple(targets)], ast.Tuple(values)) if len(targets) == len(values):
                stored = {ast.unparse(target) for target in targets}
                if stored.isdisjoint(name.id for name in reads(node.value)):
                    changes[node] = [*map(assign, targets, values)]
    return Script(ast.unparse(rewritten(script.tree, changes)))


def _without_aliases(script: Script) -> Script:
    """`net = blend` goes, where neither name is bound again."""
    names = (node for node in ast.walk(script.tree) if isinstance(node, ast.Name))
    stores = [name.id for name in names if isinstance(name.ctx, ast.Store)]
    for node in ast.walk(script.tree):
        match node:
            case ast.Assign([ast.Name(alias)], ast.Name(name)):
                if stores.count(alias) == 1 and stores.count(name) <= 1:
                    uses = [use for use in reads(script.scope(node)) if use.id == alias]
                    edit = TreeEdit("alias", 0, {**dict.fromkeys(uses, node.value), node: None})
                    if shorter := applied(script, edit, thorough=False):
                        return _without_aliases(shorter)
    return script


def _without_numbers(script: Script) -> Script:
    """`weight_2` becomes `weight`, where no other variable in sight has that name."""
    tree = Script(script.source).tree
    for scope in [node for node in ast.walk(tree) if isinstance(node, Function | ast.Module)]:
        for name in sorted(bound(scope)):
            found = _NUMBERED.fullmatch(name)
            nodes = list(ast.walk(scope))
            # A keyword keeps its name, so a parameter that is given by one must too.
            taken = {getattr(node, key, None) for node in nodes for key in ("id", "name")}
            taken |= {node.arg for node in nodes if isinstance(node, ast.arg)}
            keywords = {node.arg for node in ast.walk(tree) if isinstance(node, ast.keyword)}
            if found and name not in keywords and _is_free(found[1], taken):
                for node in nodes:
                    for key in ("id", "arg", "name"):
                        if getattr(node, key, None) == name:
                            setattr(node, key, found[1])
    return Script(ast.unparse(tree))


def _is_free(name: str, taken: Collection[object]) -> bool:
    return name not in taken and not keyword.iskeyword(name) and not hasattr(builtins, name)


def polished(script: Script) -> str:
    tidy = _without_numbers(_without_aliases(_split_assignments(script)))
    imports = [n for n in tidy.tree.body if isinstance(n, ast.Import | ast.ImportFrom)]
    if "environ" in tidy.source or "sys.path" in tidy.source:  # then their order matters
        return tidy.source
    rest = [node for node in tidy.tree.body if node not in imports]
    return ast.unparse(ast.Module([*imports, *rest], []))
