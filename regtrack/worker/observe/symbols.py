"""Unbacked symbols: where each was made, and who asked a question that one could not answer.

All of it is read from the stack at the moment that it happens, and none from an error's wording.
"""

from __future__ import annotations

import contextlib
import re
import sys
import traceback
from types import FrameType
from typing import Any, Sequence

from .. import torch_hooks
from ..hooking import Intercepted, untraced, wrap

_MAX_FRAMES = 40
_MAX_ORIGINS = 20
_SYMBOL = re.compile(r"\b(?:u|zuf)\d+\b")
_UNBOUND_SIZE = re.compile(r"name 's\d+' is not defined")
_QUOTED = re.compile(r'File "([^"]+)", line (\d+), in (\S+)')
_INTERPRETER = "torch._dynamo.symbolic_convert"
# These only carry a question to the shape environment.
_CARRIERS = ("symbolic_shapes", "sym_node", "recording", "torch")
# Dynamo's own business, as against its acting out of what Python would do.
_DYNAMOS_OWN = ("torch", "builder", "higher_order_ops", "output_graph", "guards", "source")

_origins: dict[str, dict[str, Any]] = {}  # by symbol, for the latest shape environment
_environment = [0]
_NOTE = "_regtrack_guard"


def _module(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__"))


def _is_torchs(frame: FrameType) -> bool:
    """Code that torch generates has no module of its own."""
    name = _module(frame).partition(".")[0]
    return name in ("torch", "_regtrack_worker", "contextlib", "None")


def _live_frames() -> list[FrameType]:
    """Outermost first, without the worker's.

    A list that held its own frame would keep them all, with their tensors, for the garbage
    collector. Some releases fail when that clears a fake tensor which a graph still uses.
    """
    frames = [frame for frame, _ in traceback.walk_stack(sys._getframe(1))]
    return [each for each in reversed(frames) if not _module(each).startswith("_regtrack_worker")]


def _place(frame: FrameType) -> tuple[str, int, str]:
    return frame.f_code.co_filename, frame.f_lineno or 0, frame.f_code.co_name


def _node(frame: FrameType) -> Any:
    """The node of a graph that this frame is running, if it is one that does."""
    if frame.f_code.co_name not in ("run_node", "get_fake_value"):
        return None
    return frame.f_locals.get("node", frame.f_locals.get("n"))


def _program(frames: Sequence[FrameType]) -> list[tuple[str, int, str]]:
    """The stack as the user would see it: Python's own, and then what the compiler acts out."""
    places = []
    traced = {}  # by the interpreter of each frame that Dynamo is in
    recorded: list[tuple[str, int, str]] = []
    for frame in frames:
        if not _is_torchs(frame):
            places.append(_place(frame))
        elif _module(frame) == _INTERPRETER:
            interpreter: Any = frame.f_locals.get("self")
            with contextlib.suppress(AttributeError):
                code = interpreter.f_code
                traced[id(interpreter)] = code.co_filename, interpreter.lineno or 0, code.co_name
        elif _module(frame) == "torch.fx.interpreter" and not recorded:
            text = getattr(_node(frame), "meta", {}).get("stack_trace") or ""
            recorded = [(file, int(line), name) for file, line, name in _QUOTED.findall(text)]
    return [*places, *(recorded or traced.values())][-_MAX_FRAMES:]


def _last_step(frames: Sequence[FrameType]) -> Sequence[FrameType]:
    """The frames of the program's latest instruction, from the one that began it."""
    starts = [
        n for n, each in enumerate(frames) if not _is_torchs(each) or _module(each) == _INTERPRETER
    ]
    return frames[max(starts, default=0) :]


def _operators(step: Sequence[FrameType]) -> list[str]:
    """Those that are running, outermost first."""
    found = []
    for frame in step:
        name = frame.f_code.co_name
        if name in ("__torch_function__", "__torch_dispatch__"):
            found.append(frame.f_locals.get("func"))
        elif _module(frame) == "torch._tensor":
            found.append(name)
        elif _node(frame) is not None:
            found.append(_node(frame).target)
    return [
        str(each.overloadpacket)
        if hasattr(each, "overloadpacket")
        else getattr(each, "__name__", str(each))
        for each in found
        if each is not None
    ]


def _is_carrier(frame: FrameType) -> bool:
    """Export puts a function of its own in the place of `min` and `max`."""
    is_plumbing = _module(frame).rpartition(".")[2] in _CARRIERS
    return _is_torchs(frame) and (is_plumbing or frame.f_code.co_name == "_tensor_min_max")


def _is_pythons_question(step: Sequence[FrameType], asker: int) -> bool:
    """Whether the language wanted a plain value, as for `if` or `range`, and no operator did."""
    # Such as SymBool.__bool__. An operator's C++ goes to the node itself.
    is_conversion = any(frame.f_code.co_name.startswith("__") for frame in step[asker + 1 :])
    if not _is_torchs(step[asker]):
        return is_conversion
    modules = [_module(frame) for frame in step[: asker + 1]]
    if not all(module.startswith("torch._dynamo.") for module in modules):
        return False
    if _operators(step):
        return is_conversion
    return not any(module.rpartition(".")[2] in _DYNAMOS_OWN for module in modules)


def _on_guard(call: Intercepted) -> None:
    call.proceed()
    frames = _live_frames()
    step = _last_step(frames)
    asker = max(place for place, frame in enumerate(step) if not place or not _is_carrier(frame))
    known = next(
        each.f_locals["expr"] for each in reversed(frames) if "expr" in each.f_code.co_varnames
    )
    vars(call.args[0])[_NOTE] = {
        "expression": str(known)[:500],
        "by_python": _is_pythons_question(step, asker),
        "operator": "".join(_operators(step)[:1]),
        "program": {"frames": _program(frames)},
        "asker": {"frames": [_place(step[asker])]},
    }


def _is_branch_on_tensor(step: Sequence[FrameType]) -> bool:
    if "truth_fn" not in step[0].f_code.co_freevars:  # Dynamo's handler of conditional jumps
        return False
    with contextlib.suppress(Exception):
        return issubclass(step[0].f_locals["value"].python_type(), sys.modules["torch"].Tensor)
    return False


def _on_giving_up(call: Intercepted) -> None:
    """At `if tensor:` or `torch.equal`, the compiler stops before it has made any symbol."""
    call.proceed()
    frames = _live_frames()
    step = _last_step(frames)
    jumps = [
        place
        for place, frame in enumerate(frames)
        if frame.f_code.co_name == "step" and _module(frame) == _INTERPRETER
    ]
    handler = frames[jumps[-1] + 1 :] if jumps else ()
    by_python = bool(handler) and _is_branch_on_tensor(handler)
    asks_for_data = "fake_tensor" in type(call.args[0]).__module__
    if by_python or asks_for_data:
        vars(call.args[0])[_NOTE] = {
            "by_python": by_python,
            "operator": "".join(_operators(step)[:1]),
            "program": {"frames": _program(frames)},
        }


def _on_symbol(call: Intercepted) -> Any:
    made = call.proceed()
    if _environment[0] != id(call.args[0]):
        _environment[0] = id(call.args[0])
        _origins.clear()
    frames = _live_frames()
    operators = _operators(_last_step(frames))
    aten = [name for name in operators if "." in name]
    origin = {
        "operator": "".join((aten or operators)[:1]).replace("_local_scalar_dense", "item"),
        "program": {"frames": _program(frames)},
    }
    for symbol in _SYMBOL.findall(str(made.node._expr)):
        _origins[symbol] = {"symbol": symbol, **origin}
    return made


def watch() -> None:
    wrap(torch_hooks.FAILED_GUARD, untraced(_on_guard))
    for hook in torch_hooks.GIVING_UP:
        wrap(hook, untraced(_on_giving_up))
    for hook in torch_hooks.NEW_SYMBOLS:
        wrap(hook, untraced(_on_symbol))


def _origins_in(text: str) -> list[dict[str, Any]]:
    named = dict.fromkeys(_SYMBOL.findall(text))
    return [_origins[symbol] for symbol in named if symbol in _origins][:_MAX_ORIGINS]


def about(errors: Sequence[BaseException], message: str) -> dict[str, Any] | None:
    """What a chain of errors has to do with data, or None. `message` is all of their text."""
    notes = [vars(error)[_NOTE] for error in errors if _NOTE in vars(error)]
    for note in sorted(notes, key=lambda note: "expression" not in note):
        return {**note, "origins": _origins_in(note.get("expression", ""))}
    origins = _origins_in(message)
    if not origins and _UNBOUND_SIZE.search(message):  # it may stand for an unbacked one
        firsts = {str(each["program"]): each for each in reversed([*_origins.values()])}
        origins = [*firsts.values()][::-1][:_MAX_ORIGINS]
    return {"origins": origins} if origins else None
