"""Edits that keep a value in the graph, where the code asked for a plain Python one."""

import ast
from collections.abc import Iterator

from regtrack.tools.scripts.syntax import expression
from regtrack.tools.workaround.edits.spot import Rewrite, Spot

_REDUCTIONS = ("sum", "max", "min", "any", "all")


def unwrapped(node: ast.AST) -> ast.expr | None:
    """The tensor of `t.item()`, `int(t)` and their kin."""
    match node:
        case ast.Call(ast.Attribute(tensor, "item"), []):
            return unwrapped(tensor) or tensor
        case ast.Call(ast.Name("int" | "float" | "bool"), [tensor]):
            return unwrapped(tensor) or tensor
    return None


def _operand(node: ast.expr) -> str:
    """As code that a dot or a bracket may follow."""
    return ast.unparse(ast.Attribute(node, "_", ast.Load())).removesuffix("._")


def symbolic(node: ast.AST) -> str | None:
    """What does the work of one call of Python's without a plain value."""
    match node:
        case ast.Call(ast.Name("len"), [sized], []):
            return f"{_operand(sized)}.shape[0]"
        case ast.Call(ast.Name("max" | "min" as name), [one, other], []):
            return f"torch.sym_{name}({ast.unparse(one)}, {ast.unparse(other)})"
        case ast.Call(ast.Name(name), [ast.Call(ast.Attribute(tensor, "tolist"))], []) if (
            name in _REDUCTIONS
        ):
            return f"{_operand(tensor)}.{name}()"
        case ast.Call(ast.Attribute(ast.Name("torch"), "equal"), [one, other]):
            return f"torch.eq({ast.unparse(one)}, {ast.unparse(other)}).all()"
        case ast.Call(ast.Attribute(ast.Name("torch"), "allclose")):
            return ast.unparse(node).replace("allclose", "isclose", 1) + ".all()"
    return None


def _ways(node: ast.expr) -> Iterator[str]:
    if code := symbolic(node):
        yield code
    match node:
        case ast.Call(ast.Name("max" | "min" as name), [one, other], []):
            bound = "min" if name == "max" else "max"
            for tensor, limit in ((one, other), (other, one)):
                kept = (
                    f"{_operand(inner)}.detach()"
                    if (inner := unwrapped(tensor))
                    else ast.unparse(tensor)
                )
                yield f"torch.clamp({kept}, {bound}={ast.unparse(limit)})"
        case ast.Call(ast.Name("int" | "float" as name), [value], []):
            yield f"torch.sym_{name}({ast.unparse(value)})"
            yield f"{_operand(value)}.item()"
        case ast.Call(ast.Subscript(options, index), args, keywords):
            each = ast.unparse(ast.Call(expression("each"), args, keywords))
            yield f"torch.stack([{each} for each in {ast.unparse(options)}])[{ast.unparse(index)}]"
        case ast.Subscript(options, index, ast.Load()) if not isinstance(
            index, ast.Slice | ast.Tuple | ast.Constant
        ):
            for gather in ("stack", "tensor"):
                yield f"torch.{gather}({ast.unparse(options)})[{ast.unparse(index)}]"


def in_the_graph(spot: Spot) -> Iterator[Rewrite]:
    """Each call or lookup of the statement in turn, in a form that takes a symbol or a tensor."""
    for node in spot.expressions():
        for code in _ways(node):
            yield Rewrite(spot.replaced(([node], code)))


def as_tensors(origin: Spot) -> Iterator[Rewrite]:
    """The statement that made a symbol keeps its tensor. A number has no gradient, so try both."""
    found = [(node, inner) for node in origin.expressions() if (inner := unwrapped(node))]
    within = {part for node, _ in found for part in ast.walk(node) if part is not node}
    outermost = [(node, inner) for node, inner in found if node not in within]
    if not outermost:
        return
    for ending in ("", ".detach()"):
        replacements = [([node], _operand(inner) + ending) for node, inner in outermost]
        yield Rewrite(origin.replaced(*replacements))
