"""Signs that a bug's cause lies in compiled code, which no transplant of Python can reach."""

import mmap
import re
from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace
from itertools import pairwise

from regtrack.tools.explain.experiments import Experiments, OutOfTimeError
from regtrack.tools.explain.result import Native
from regtrack.tools.explain.suspects import in_traceback
from regtrack.tracker.grafting.modules import Place
from regtrack.tracker.model.build import Build
from regtrack.tracker.model.failures import Failure
from regtrack.tracker.model.frames import Owner
from regtrack.tracker.model.request import Instruments, Override

_STACKS = dict.fromkeys(
    ("TORCH_SHOW_CPP_STACKTRACES", "TORCH_DISABLE_ADDR2LINE", "TORCHDYNAMO_EXTENDED_DEBUG_CPP"), "1"
)
_PLUMBING = re.compile(
    r"c10::(Error|detail|impl|Dispatcher|Symbol)|std::|Py|pybind|_libc|^\W|^_start|^$"
)
_SYMBOLIC_NODE = "torch/fx/experimental/sym_node.py"
_SYMBOLIC_TYPES = re.compile(r"torch/(__init__|fx/experimental/sym\w+)\.py")
_NEAR = 4  # frames around the failure in which a changed function may well be the cause


def _in_libraries(build: Build, failure: Failure) -> bool:
    """Whether the words of the error are in torch's native libraries."""
    root = failure.root
    phrases = re.findall(r"[A-Za-z][a-z ,'()-]{14,}", root.first_line) if root else []
    if not root or root.line.startswith(("raise", "assert")) or not phrases:
        return False
    words = max(phrases, key=len).strip().encode()
    for path in (build.torch_folder / "lib").glob("lib*.so"):
        if not re.match(r"lib(c10|torch_(cpu|python))", path.name):
            continue
        with (
            suppress(OSError, ValueError),
            path.open("rb") as file,
            mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as data,
        ):
            if data.find(words) >= 0:
                return True
    return False


def guarded_natively(failure: Failure | None) -> bool:
    """Python asks for a guard through torch's symbolic types. Compiled code asks their node."""
    if not (failure and failure.root):
        return False
    for caller, frame in pairwise(failure.root.stack):
        if frame.file == _SYMBOLIC_NODE and frame.function.startswith("guard_"):
            return not _SYMBOLIC_TYPES.fullmatch(caller.file)
    return False


def in_plain_eager(trials: Experiments, build: Build, failure: Failure | None) -> bool:
    """Whether the bug shows with nothing compiled, and is not raised by torch's own Python."""
    root = failure.root if failure else None
    is_torchs = root and root.is_deliberate and root.is_raised_by(Owner.TORCH)
    if root and is_torchs and not root.torch_files[-1].startswith("torch/testing/"):
        return False
    request = replace(trials.request, instruments=Instruments(override=Override(off=True)))
    return not request.oracles and trials.run(build, [request])[0].outcome == "bug"


def raised_natively(build: Build, failure: Failure | None, changed: Collection[Place]) -> bool:
    """Whether compiled code raised it or crashed, below Python that is the same in both builds."""
    if failure is None or in_traceback(failure, changed, _NEAR):
        return False
    return failure.kind == "signal" or _in_libraries(build, failure)


def describe(trials: Experiments, build: Build, failure: Failure | None) -> Native:
    """Run it once more, with torch adding its C++ stack to the message."""
    request = trials.request
    traced = replace(
        request, cold=True, variant=replace(request.variant, env=request.variant.env | _STACKS)
    )
    again = None
    with suppress(OutOfTimeError):
        again = trials.run(build, [traced])[0].failure
    text = "\n".join(link.message for each in (failure, again) if each for link in each.chain)
    symbols = re.findall(r"(?m)^(?:#\d+ |frame #\d+: )([^(\n]*)", text)
    frames = [
        *dict.fromkeys(s.partition(" from ")[0].strip() for s in symbols if not _PLUMBING.search(s))
    ]
    line = failure.root.line if failure and failure.root else ""
    patterns = (
        r"at::_ops::(\w+)::",
        r"\baten(?:::|\.)(\w+)",
        r"built-in (?:method|function) (\w+)",
        r"at::native::(\w+)",
    )
    names = [found[1] for pattern in patterns if (found := re.search(pattern, text))]
    names += [name for name in re.findall(r"(?:torch|F)\.([\w.]+)\(", line) if "assert" not in name]
    return Native(next(iter(names), None), frames[:8])
