"""Edits for a branch on data: compute both arms and choose, or let one arm serve for both."""

import ast
import textwrap
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import reduce

from regtrack.tools.scripts.syntax import expression, fresh, last_name, rewritten
from regtrack.tools.workaround.edits.effects import RETURNED, UnfitError, effects_of, paired
from regtrack.tools.workaround.edits.spot import Rewrite, Spot
from regtrack.tools.workaround.edits.values import symbolic, unwrapped

Choice = Callable[[str, ast.expr, ast.expr], str]  # from a condition and two arms, to code
_TRUTHS = ("any", "all", "isnan", "isinf", "isfinite")
_STEEP_AT_ZERO = ("log", "log2", "log10", "sqrt", "rsqrt", "reciprocal")


def _in_graph(node: ast.expr) -> ast.expr:
    changes: dict[ast.AST, ast.expr] = {}
    for each in ast.walk(node):
        if inner := unwrapped(each):
            changes[each] = inner
        elif code := symbolic(each):
            changes[each] = expression(code)
    return rewritten(node, changes)


def condition(test: ast.expr) -> ast.expr:
    """The same test as a boolean that asks Python nothing."""
    test = _in_graph(test)
    match test:
        case ast.BoolOp(operator, values):
            joint = ast.BitAnd() if isinstance(operator, ast.And) else ast.BitOr()
            return reduce(lambda left, right: ast.BinOp(left, joint, right), map(condition, values))
        case ast.UnaryOp(ast.Not(), ast.Compare(left, [ast.Eq() | ast.NotEq() as relation], right)):
            return ast.Compare(
                left, [ast.NotEq() if isinstance(relation, ast.Eq) else ast.Eq()], right
            )
        case ast.UnaryOp(ast.Not(), ast.BoolOp() | ast.Compare() as value):
            return ast.Call(expression("torch.logical_not"), [condition(value)], [])
        case ast.UnaryOp(ast.Not(), value):
            return ast.Compare(value, [ast.Eq()], [ast.Constant(0)])
        case ast.Compare(left, [first, *later], [middle, *others]) if later:
            parts: list[ast.expr] = [
                ast.Compare(left, [first], [middle]),
                ast.Compare(middle, later, others),
            ]
            return condition(ast.BoolOp(ast.And(), parts))
        case ast.Compare():
            return test
        case ast.Call(function) if last_name(function) in _TRUTHS:
            return test
    return ast.Compare(test, [ast.NotEq()], [ast.Constant(0)])


def where(asked: str, yes: ast.expr, no: ast.expr) -> str:
    return f"torch.where({asked}, {ast.unparse(yes)}, {ast.unparse(no)})"


def _risky_operands(arm: ast.expr) -> Iterator[ast.expr]:
    for node in ast.walk(arm):
        match node:
            case ast.BinOp(_, ast.Div(), divisor):
                yield divisor
            case ast.Call(function, [operand]) if last_name(function) in _STEEP_AT_ZERO:
                yield operand
            case ast.Call(ast.Attribute(operand, name), []) if name in _STEEP_AT_ZERO:
                yield operand


def _guarded_where(asked: str, yes: ast.expr, no: ast.expr) -> str:
    """The arm that is not taken still has a gradient, so give it 1 where it would make a NaN."""

    def guarded(arm: ast.expr, template: str) -> ast.expr:
        risky = [each for each in _risky_operands(arm) if not isinstance(each, ast.Constant)]
        return rewritten(
            arm, {each: expression(template.format(asked, ast.unparse(each))) for each in risky}
        )

    return where(
        asked, guarded(yes, "torch.where({}, {}, 1)"), guarded(no, "torch.where({}, 1, {})")
    )


def own_copy(value: ast.expr) -> str:
    """A function that torch.cond or while_loop is given may not return one of its inputs."""
    return ast.unparse(value) + (".clone()" if isinstance(value, ast.Name | ast.Attribute) else "")


def _cond(asked: str, yes: ast.expr, no: ast.expr) -> str:
    return f"torch.cond({asked}, lambda: {own_copy(yes)}, lambda: {own_copy(no)}, ())"


def _is_setting(test: ast.expr) -> bool:
    """Such as `self.training` or `mask is not None`, which must go on guarding what follows."""
    is_identity = isinstance(test, ast.Compare) and isinstance(test.ops[0], ast.Is | ast.IsNot)
    return is_identity or isinstance(test, ast.Name | ast.Attribute)


def _split(test: ast.expr) -> tuple[str, ast.expr]:
    """The setting that a test begins with, if any, and the rest of it."""
    match test:
        case ast.BoolOp(ast.And(), [first, *rest]) if _is_setting(first):
            return ast.unparse(first), ast.BoolOp(ast.And(), rest)
    return "", test


def _choices(test: ast.expr) -> Iterator[Callable[[ast.expr, ast.expr], str]]:
    """Each way to choose between two values by a test, the simplest first."""
    setting, test = _split(test)
    asked = ast.unparse(condition(test))
    of_sizes = f"torch.scalar_tensor({asked}, dtype=torch.bool)"
    ways: list[tuple[Choice, str]] = [
        (where, asked),
        (_guarded_where, asked),
        (where, of_sizes),
        (_guarded_where, of_sizes),
        (_cond, asked),
    ]
    for choice, text in ways:

        def choose(yes: ast.expr, no: ast.expr, choice: Choice = choice, text: str = text) -> str:
            if ast.dump(yes) == ast.dump(no):
                return ast.unparse(yes)
            if (
                isinstance(yes, ast.Tuple)
                and isinstance(no, ast.Tuple)
                and len(yes.elts) == len(no.elts)
            ):
                return f"({', '.join(map(choose, yes.elts, no.elts))})"
            chosen = choice(text, yes, no)
            return f"({chosen} if {setting} else {ast.unparse(no)})" if setting else chosen

        yield choose


def assignment(values: dict[str, str]) -> str:
    """All at once, since each is in terms of the values from before."""
    return f"{', '.join(values)} = {', '.join(values.values())}"


def _both_arms(spot: Spot, branch: ast.If) -> Iterator[Rewrite]:
    """Raises UnfitError."""
    returns = any(isinstance(node, ast.Return) for node in ast.walk(branch))
    rest = spot.rest if returns else []
    pairs = paired(*(effects_of([*arm, *rest]) for arm in (branch.body, branch.orelse)))
    kept = [name for name in pairs if "." in name or (not returns and spot.is_read_outside(name))]
    if returns and kept:
        raise UnfitError
    for choose in _choices(branch.test):
        if returns:
            code = f"return {choose(*pairs[RETURNED])}"
        else:
            code = assignment({name: choose(*pairs[name]) for name in kept})
        yield Rewrite(spot.replaced(([branch, *rest], code)))


def _early_return(spot: Spot, branch: ast.If) -> Iterator[Rewrite]:
    """Where much follows `if ...: return`, that stays as it is. Raises UnfitError."""
    early = effects_of(branch.body).get(RETURNED)
    last = spot.block[-1]
    if early is None or branch.orelse or not (isinstance(last, ast.Return) and last.value):
        raise UnfitError
    asked = fresh("returns_early", spot.names)
    value = fresh("early", spot.names)
    test = ast.unparse(condition(branch.test))
    for text in (test, f"torch.scalar_tensor({test}, dtype=torch.bool)"):
        head = f"{asked} = {text}\n{value} = {ast.unparse(early)}"
        tail = f"return {where(asked, expression(value), last.value)}"
        yield Rewrite(spot.replaced(([branch], head), ([last], tail)))


def _text(spot: Spot, block: Sequence[ast.stmt]) -> str:
    """With its comments, where it has lines of its own."""
    if not block or block[0].lineno == spot.statement.lineno:
        return "\n".join(map(ast.unparse, block))
    lines = spot.source.split("\n")[block[0].lineno - 1 : block[-1].end_lineno]
    return textwrap.dedent("\n".join(lines))


def _one_arm(spot: Spot, branch: ast.If) -> Iterator[Rewrite]:
    """Many a branch only saves work, as on an empty tensor."""
    setting, _ = _split(branch.test)
    for arm in (branch.body, branch.orelse):
        leaves = arm and isinstance(arm[-1], ast.Return | ast.Continue | ast.Break)
        if leaves and spot.rest:
            continue
        if setting and arm is branch.body:
            yield Rewrite(spot.replaced(([branch.test], setting)))
        else:
            yield Rewrite(spot.becomes(_text(spot, arm)))


def _as_checks(spot: Spot, must_hold: ast.expr) -> Iterator[Rewrite]:
    """A branch that only raises becomes a check that the graph makes when it runs."""
    asked = ast.unparse(condition(must_hold))
    yield Rewrite(spot.becomes(f"torch._assert_async({asked})"))
    yield Rewrite(spot.becomes(f"torch._check({asked.replace('.logical_not', '.sym_not')})"))


def without_branch(spot: Spot) -> Iterator[Rewrite]:
    match spot.statement:
        case ast.Assert(test):
            yield from _as_checks(spot, test)
        case ast.If(test, [ast.Raise()], []):
            yield from _as_checks(spot, ast.UnaryOp(ast.Not(), test))
        case ast.If() as branch:
            yield from _one_arm(spot, branch)
            edits = [_early_return, _both_arms] if len(spot.rest) > 1 else [_both_arms]
            for edit in edits:
                with suppress(UnfitError):
                    yield from edit(spot, branch)
    for node in spot.expressions():
        if isinstance(node, ast.IfExp):
            for choose in _choices(node.test):
                yield Rewrite(spot.replaced(([node], choose(node.body, node.orelse))))
