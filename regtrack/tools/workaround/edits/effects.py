"""What a block of plain assignments does, as one expression for each thing that it sets."""

import ast
from collections.abc import Mapping, Sequence

from regtrack.tools.scripts.syntax import expression, rewritten

RETURNED = "return"  # among the targets, what the block returns
Effects = dict[str, ast.expr]  # by the code of each target


class UnfitError(Exception):
    """The block does something that no expression stands for."""


def _substituted(node: ast.expr, effects: Mapping[str, ast.expr]) -> ast.expr:
    """In terms of the values from before the block."""
    read = (each for each in ast.walk(node) if isinstance(each, ast.Name | ast.Attribute))
    known = {each: effects[code] for each in read if (code := ast.unparse(each)) in effects}
    return rewritten(node, {old: rewritten(new, {}) for old, new in known.items()})


def _assigned(target: ast.expr, value: ast.expr) -> Effects:
    match target, value:
        case (ast.Name() | ast.Attribute(), _):
            return {ast.unparse(target): value}
        case (ast.Tuple(targets), ast.Tuple(values)) if len(targets) == len(values):
            pairs = zip(targets, values, strict=True)
            return {name: new for pair in pairs for name, new in _assigned(*pair).items()}
    raise UnfitError


def effects_of(block: Sequence[ast.stmt], before: Effects | None = None) -> Effects:
    """Raises UnfitError. An `if` inside it becomes a conditional expression."""
    effects = dict(before or {})
    for number, statement in enumerate(block):
        match statement:
            case ast.Assign([target], value):
                effects |= _assigned(target, _substituted(value, effects))
            case ast.AugAssign(target, operator, value):
                total = ast.BinOp(expression(ast.unparse(target)), operator, value)
                effects |= _assigned(target, _substituted(total, effects))
            case ast.Return(ast.expr() as value):
                return effects | {RETURNED: _substituted(value, effects)}
            case ast.If(test, body, orelse):
                rest = block[number + 1 :]
                asked = _substituted(test, effects)
                yes, no = (effects_of([*arm, *rest], effects) for arm in (body, orelse))
                return {
                    name: one if ast.dump(one) == ast.dump(other) else ast.IfExp(asked, one, other)
                    for name, (one, other) in paired(yes, no).items()
                }
            case ast.Pass():
                pass
            case _:
                raise UnfitError
    return effects


def paired(yes: Effects, no: Effects) -> dict[str, tuple[ast.expr, ast.expr]]:
    """The two values of each target. One that an arm does not set stays as it was."""
    if (RETURNED in yes) != (RETURNED in no):
        raise UnfitError
    names = dict.fromkeys([*yes, *no])
    return {
        name: (yes.get(name) or expression(name), no.get(name) or expression(name))
        for name in names
    }
