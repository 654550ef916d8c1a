"""Edits for a loop whose count is data: a mask over all rounds, or torch.while_loop."""

import ast
from collections.abc import Iterator
from contextlib import suppress

from regtrack.tools.scripts.syntax import expression
from regtrack.tools.workaround.edits.branches import assignment, condition, own_copy, where
from regtrack.tools.workaround.edits.effects import RETURNED, Effects, UnfitError, effects_of
from regtrack.tools.workaround.edits.spot import Rewrite, Spot
from regtrack.tools.workaround.edits.values import unwrapped


def _carried(spot: Spot, body: list[ast.stmt]) -> Effects:
    """What one round hands to the next, or to what follows. Raises UnfitError."""
    effects = effects_of(body)
    read = {
        node.id
        for value in effects.values()
        for node in ast.walk(value)
        if isinstance(node, ast.Name)
    }
    if RETURNED in effects or any("." in name for name in effects):
        raise UnfitError
    return {
        name: value for name, value in effects.items() if name in read or spot.is_read_outside(name)
    }


def _bounds(body: list[ast.stmt], counter: str) -> Iterator[str]:
    """No count is larger than the size of something that the counter indexes."""
    for node in (node for statement in body for node in ast.walk(statement)):
        if isinstance(node, ast.Subscript):
            indices = node.slice.elts if isinstance(node.slice, ast.Tuple) else [node.slice]
            for dimension, index in enumerate(indices):
                if ast.unparse(index) == counter:
                    sized = ast.unparse(node.value)
                    yield f"{sized}.shape[{dimension}]" if dimension else f"len({sized})"


def _while_loop(asked: str, carried: Effects, starts: dict[str, str]) -> str:
    names = ", ".join(carried)
    values = "".join(f"{own_copy(value)}, " for value in carried.values())
    first = "".join(f"{starts.get(name, name)}, " for name in carried)
    return (
        f"{names}, = torch.while_loop(\n    lambda {names}: {asked},\n"
        f"    lambda {names}: ({values.rstrip()}),\n    ({first.rstrip()}),\n)"
    )


def _counted(
    spot: Spot, counter: str, limits: list[ast.expr], body: list[ast.stmt]
) -> Iterator[Rewrite]:
    carried = _carried(spot, body)
    start = "".join(f"{ast.unparse(each)}, " for each in limits[:-1])
    count = ast.unparse(unwrapped(limits[-1]) or limits[-1])
    for bound in dict.fromkeys(_bounds(body, counter)):
        for asked in (
            f"{counter} < {count}",
            f"torch.scalar_tensor({counter} < {count}, dtype=torch.bool)",
        ):
            masked = {
                name: where(asked, value, expression(name)) for name, value in carried.items()
            }
            yield Rewrite(
                spot.becomes(f"for {counter} in range({start}{bound}):\n    {assignment(masked)}")
            )
    rounds = {counter: expression(f"{counter} + 1"), **carried}
    starts = {counter: f"torch.tensor({start.rstrip(', ') or 0})"}
    yield Rewrite(spot.becomes(_while_loop(f"{counter} < {count}", rounds, starts)))


def without_loop(spot: Spot) -> Iterator[Rewrite]:
    with suppress(UnfitError):
        match spot.statement:
            case ast.For(ast.Name(counter), ast.Call(ast.Name("range"), limits), body, []) if (
                len(limits) < 3
            ):
                yield from _counted(spot, counter, limits, body)
            case ast.While(test, body, []):
                asked = ast.unparse(condition(test))
                yield Rewrite(spot.becomes(_while_loop(asked, _carried(spot, body), {})))
