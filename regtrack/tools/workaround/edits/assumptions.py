"""Edits that answer a guard with torch._check. Each is an assumption, for the author to judge."""

import ast
import re
from collections.abc import Iterator, Mapping

from regtrack.tools.scripts.syntax import expression, rewritten
from regtrack.tools.workaround.edits.spot import Rewrite, Spot
from regtrack.tracker.model.dependence import Origin
from regtrack.tracker.model.script import parse

_OPPOSITES: dict[type[ast.cmpop], type[ast.cmpop]] = {
    ast.Eq: ast.NotEq,
    ast.Lt: ast.GtE,
    ast.LtE: ast.Gt,
}
_OPPOSITES |= {other: one for one, other in _OPPOSITES.items()}
_RELATIONS: dict[str, type[ast.cmpop]] = {"Eq": ast.Eq, "Ne": ast.NotEq}


def term_of(origin: Origin, spot: Spot) -> str | None:
    """The user's own code for a symbol, if the statement that made it gave it a name."""
    match spot.statement:
        case ast.Assign([ast.Name(name) | ast.Tuple([ast.Name(name), *_])]):
            return name if origin.operator.endswith("item") else f"{name}.shape[0]"
    return None


def sizes_at(spot: Spot) -> Iterator[str]:
    """The sizes that a statement may be taking apart, where no name stands for its symbol."""
    if isinstance(spot.statement, ast.For):
        yield f"{ast.unparse(spot.statement.iter)}.shape[0]"
    for node in spot.expressions():
        match node:
            case ast.Call(ast.Attribute(tensor, "unbind" | "tolist" | "split")):
                yield f"{ast.unparse(tensor)}.shape[0]"


def _in_users_terms(guard: str, terms: Mapping[str, str]) -> ast.Compare | None:
    """sympy's way to write a relation is nearly Python's."""
    tree = parse(re.sub(r"\b(Python)?Mod\((\w+), (\w+)\)", r"(\2 % \3)", guard))
    if not (tree and tree.body and isinstance(tree.body[0], ast.Expr)):
        return None
    relation = tree.body[0].value
    match relation:
        case ast.Call(ast.Name(name), [left, right]) if name in _RELATIONS:
            relation = ast.Compare(left, [_RELATIONS[name]()], [right])
    names = [node for node in ast.walk(relation) if isinstance(node, ast.Name)]
    if not isinstance(relation, ast.Compare) or any(node.id not in terms for node in names):
        return None
    return rewritten(relation, {node: expression(terms[node.id]) for node in names})


def assuming(spot: Spot, fact: str) -> Rewrite:
    return Rewrite(spot.preceded(f"torch._check({fact})"), fact)


def either_answer(spot: Spot, guard: str, terms: Mapping[str, str]) -> Iterator[Rewrite]:
    """The guard's opposite, and the guard. The script's own inputs refute one of them."""
    if relation := _in_users_terms(guard, terms):
        opposite = ast.Compare(
            relation.left, [_OPPOSITES[type(relation.ops[0])]()], relation.comparators
        )
        for fact in (opposite, relation):
            yield assuming(spot, ast.unparse(fact))
