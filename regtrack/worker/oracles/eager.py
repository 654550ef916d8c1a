"""The `eager` oracle: compare each compiled or exported call with the same call in eager."""

from __future__ import annotations

import contextlib
import functools
import re
import sys
import time
from typing import Any, Callable, Iterator

from .. import torch_hooks
from ..hooking import AbsentHookError, is_present, lookup, place_of, untraced
from ..observe import chain
from ..observe.calls import Call, Interceptor, being, where
from ..protocol import DIFFERS, GRADIENT, MISMATCH, THE_CALL
from . import gradients, layout, locating, references
from .closeness import Difference, differ
from .evidence import Evidence, Precision
from .isolation import Conditions, Generators
from .protocol import Setting
from .reach import CannotJudge, Reach
from .references import Forked, OnTwins, Reference
from .runs import UNCHANGED, Result, Subject
from .snapshots import Snapshot, flatten, snapshot

_UNFIT = {"AttributeError", "ImportError", "NameError"}  # the script does not suit this build
_UNSET = re.compile(r"empty|resize|^(\w*Tensor|new)$")
_ASKS_IF_COMPILING = {"is_compiling", "is_dynamo_compiling", "is_exporting", "comptime"}
# Dynamo makes an optimiser capturable on purpose, and moves its count of steps to the GPU.
_FOR_CAPTURE = re.compile(r"\.(state|param_groups)\[.*\['(step|capturable)'\]")
_PLAIN = Conditions()


def _shown(text: str) -> str:
    """Without the numbers that make names unique."""
    return re.sub(r" #\d+", "", text)


def _counted(count: int, one: str, many: str) -> str:
    return f"{count} {one if count == 1 else many}"


class _Check:
    """One call: all that it reaches, and what eager makes of it. Making one runs it in eager."""

    def __init__(self, setting: Setting, torch: Any, call: Call) -> None:
        self.call = call
        self.place = self._caller(setting)
        self.reach = Reach(torch, setting.is_users)
        self.reach.take(call)
        self.before = {name: snapshot(torch, value) for name, value in self.reach.state().items()}
        self.precision = Precision(torch, self.before, self.reach.names)
        subject = Subject(torch, setting.is_users, call, self.before)
        self.reference: Reference
        if references.can_fork(torch, setting.job["device"]):
            self.reference = Forked(subject, setting.report, setting.job["timeout"] / 2)
        else:
            self.reference = OnTwins(subject, uses_empty=any(map(_UNSET.search, self.reach.names)))
        want = self.reference.result(_PLAIN)
        assert want
        self.want = want
        self.same_draws = True

    @staticmethod
    def _caller(setting: Setting) -> list[Any]:
        frame: Any = sys._getframe()
        while frame and not setting.is_users(frame.f_code.co_filename):
            frame = frame.f_back
        return [(frame.f_code.co_filename, frame.f_lineno, frame.f_code.co_name)] if frame else []

    def values(self, result: Result) -> dict[str, Any]:
        """Those of an eager run that the compiled call must match."""
        state = {}
        for name, value in result.state.items():
            unchanged = (
                isinstance(value, Snapshot)
                and isinstance(value.data, str)
                and value.data == UNCHANGED
            )
            state[name] = value._replace(data=self.before[name].data) if unchanged else value
        if self.call.kind == "compiled":
            return {**result.outputs, **result.stored, **state}
        # An exported program keeps no Python state, and a package keeps its weights to itself.
        hidden = self.call.kind == "packaged" or result.stored
        return {
            **result.outputs,
            **{n: v for n, v in state.items() if not (hidden and "self" in n)},
        }

    def evidence(self) -> Evidence:
        def values(conditions: Conditions) -> dict[str, Any] | None:
            result = self.reference.result(conditions)
            return self.values(result) if result and not result.error else None

        return Evidence(self.precision, values, self.values(self.want), drew=bool(self.want.drawn))

    def may_be_a_tie(self, value: Any) -> bool:
        """Whether these may be indices from a ranking of equal values."""
        if not isinstance(value, Snapshot) or str(value.dtype) != "torch.int64":
            return False
        nudged = self.reference.result(Conditions(wide=True, nudge=1))
        return bool(nudged and nudged.tied)

    def forget_the_call(self) -> None:
        """Let go of the script's objects. Gradients are judged later, without them."""
        del self.call, self.reach, self.before
        self.want = self.want._replace(outputs={}, stored={}, state={})

    @property
    def changes_itself(self) -> bool:
        own = (value for name, value in self.want.state.items() if name.startswith("self"))
        changed = any(isinstance(each, Snapshot) and not isinstance(each.data, str) for each in own)
        return changed or bool(self.want.stored)


class EagerOracle:
    """Objects to the first difference, or says why it cannot judge."""

    def __init__(self, setting: Setting, torch: Any, interceptor: Interceptor) -> None:
        self._setting = setting
        self._torch = torch
        self._interceptor = interceptor
        self._spent = 0.0
        self._objected = False
        self._out_of_sight: set[int] = set()  # packages that have changed their own state
        self._rounding: tuple[str, Difference] | None = None
        self._low_precision = False
        self._follows_gradients = False
        self._compared = 0
        self._backward_passes = 0

    def start(self) -> None:
        self._follows_gradients = gradients.install(
            self._torch, lambda: where.inside or where.in_eager
        )

    def _unjudged(self, why: object) -> None:
        self._setting.report.share(unjudged=_shown(f"the eager oracle cannot judge it: {why}"))

    @contextlib.contextmanager
    def _trying(self) -> Iterator[None]:
        start = time.monotonic()
        try:
            yield
        except CannotJudge as reason:
            self._unjudged(reason)
        except Exception as error:
            self._unjudged(f"{type(error).__name__}: {error}"[:300])
        finally:
            self._spent += time.monotonic() - start

    def _object(self, check: _Check, name: str, text: str, causes: Any = ()) -> None:
        self._objected = True
        message = _shown(f"{name} {DIFFERS}: {text}")
        link = {"type": MISMATCH, "bases": ["AssertionError"], "message": message}
        print(f"regtrack: {message}", file=sys.__stderr__)
        self._setting.asides.add("eager", [{**link, "frames": check.place}, *causes])

    def _begin(self, call: Call) -> _Check | None:
        job = self._setting.job
        if self._objected:
            return None
        if id(call.original) in self._out_of_sight:
            self._setting.report.add(notes=["later calls of a package with state went unchecked"])
            return None
        with self._trying():
            if self._spent > job["timeout"] / 2:
                raise CannotJudge(f"after {self._compared} calls, half of the timeout was spent")
            if job["device"] == "cuda":
                self._torch.cuda.init()  # or its generators could not be put back
            check = _Check(self._setting, self._torch, call)
            with contextlib.suppress(AbsentHookError):
                if job["retry"] == "same draws" and check.want.drawn:
                    setattr(*place_of(torch_hooks.SAME_DRAWS), True)
                elif job["retry"] == "same casts":
                    setattr(*place_of(torch_hooks.SAME_CASTS), True)
            return check
        return None

    def around(self, call: Call) -> Any:
        """Make the script's call, and judge it."""
        check = self._begin(call)
        start = 0
        inputs = {}
        if check:
            with self._trying():
                tensors = check.reach.tensors.items()
                inputs = {gradients.edge_of(t): name for name, t in tensors if t.requires_grad}
                start = lookup(torch_hooks.SEQUENCE_NUMBER)()
        try:
            with being("inside"):
                output = call.compiled(*call.args, **call.kwargs)
        except Exception as error:
            if check:
                self._compiled_raised(check, error)
            raise
        if check:
            with self._trying():
                self._judge(check, output, start, inputs)
        return output

    def _compiled_raised(self, check: _Check, error: Exception) -> None:
        eager = check.want.error[:1]
        if not eager:
            self._unjudged(f"the compiled call raised {type(error).__name__}, and eager did not")
        elif _UNFIT & {eager[0]["type"], *eager[0]["bases"]}:
            self._unjudged(f"eager raises {eager[0]['type']}: {eager[0]['message']:.200}")
        else:
            self._compared += 1
            links = [eager[0], chain.describe(error)[0]]
            self._setting.asides.natural.update((link["type"], link["message"]) for link in links)

    def _only_eager_raised(self, check: _Check) -> None:
        error = check.want.error
        said = f"{error[0]['type']}: {error[0]['message']}"[:1000]
        if check.reach.names & _ASKS_IF_COMPILING:
            raise CannotJudge(f"eager raises {said}")
        if isinstance(check.reference, OnTwins):  # make sure that it was not the twins it minded
            with contextlib.suppress(Exception), Reach(self._torch, self._setting.is_users) as undo:
                call = undo.take(check.call)
                with being("in_eager"):
                    call.original(*call.args, **call.kwargs)
                raise CannotJudge(f"eager raises {said}")
        self._compared += 1
        self._object(check, THE_CALL, f"it returns, where eager raises {said}", error)

    def _is_chance(self, check: _Check, name: str, got: Any, evidence: Evidence) -> bool:
        """Whether other random numbers may explain a difference. Only Inductor reorders draws."""
        if not check.want.drawn:
            return False
        if not check.same_draws:
            return True
        inductor = (
            self._setting.job["retry"]
            or not is_present(torch_hooks.KERNELS)
            or lookup(torch_hooks.KERNELS)
        )
        return bool(inductor) and evidence.may_be_another_draw(name, got)

    def _first_wrong(
        self, check: _Check, got: dict[str, Any], want: dict[str, Any], evidence: Evidence
    ) -> tuple[str, str] | None:
        """The name and the words of the first sure difference. Raises if there is only a doubt."""
        doubts = []
        random = False
        with self._torch.no_grad():
            for name, expected in want.items():
                if name not in got:
                    return name, "only eager gives it"
                if _FOR_CAPTURE.search(_shown(name)) and self._setting.job["device"] == "cuda":
                    continue
                found = differ(self._torch, got[name], expected, name, evidence)
                if found is None:
                    continue
                if found.verdict in ("rounding", "notable"):
                    kept = self._rounding[1].verdict if self._rounding else ""
                    is_first_notable = found.verdict == "notable" and kept != "notable"
                    if not kept or is_first_notable:
                        self._rounding = name, found
                        self._low_precision = check.precision.bits <= 16
                elif found.of_values and self._is_chance(check, name, got[name], evidence):
                    doubts.append(f"{name} is random")
                    random = True
                elif found.of_values and check.may_be_a_tie(expected):
                    doubts.append(f"{name} may differ only in the order of equal values")
                elif found.verdict == "wrong":
                    return name, found.text
                else:
                    doubts.append(f"{name} may differ only by rounding ({found.text})")
        if random:
            self._setting.report.share(retry="same draws")
        if doubts:
            raise CannotJudge(doubts[0])
        return None

    def _where(self, check: _Check) -> str:
        """Words on the submodule at fault. Experiments come by the hundred, and do without."""
        job = self._setting.job
        if isinstance(check.reference, Forked) and not job["experiment"]:
            with contextlib.suppress(CannotJudge):
                if module := check.reference.ask(locating.first_wrong_module):
                    return f"first in the module {module}; "
        return ""

    def _judge(self, check: _Check, output: Any, start: int, inputs: dict[Any, str]) -> None:
        torch = self._torch
        call = check.call
        want = check.values(check.want)
        if check.want.error:
            return self._only_eager_raised(check)
        positions = Generators(torch, check.reach.generators).positions()
        check.same_draws = all(positions[n] == now for n, now in check.want.drawn.items())
        if call.kind == "packaged" and check.changes_itself:
            self._out_of_sight.add(id(call.original))
        outputs = dict(flatten(torch, output, "output"))
        stored = {**check.reach.stored(new=False), **check.reach.stored()}
        made = {**outputs, **{n: stored[n] for n in check.want.stored if n in stored and n in want}}
        state = {name: value for name, value in check.reach.state().items() if name in want}
        got = {name: snapshot(torch, value) for name, value in {**made, **state}.items()}
        if extra := [name for name in outputs if name not in want]:
            self._compared += 1
            return self._object(check, extra[0], "only compiled gives it")
        wrong = self._first_wrong(check, got, want, check.evidence())
        self._compared += 1
        if wrong:
            return self._object(check, wrong[0], self._where(check) + wrong[1])
        if call.kind != "packaged":
            for name, text in layout.differences(
                got, want, [*made], exported=call.kind != "compiled"
            ):
                return self._object(check, name, text)
        self._follow_gradients(check, {**made, **check.reach.tensors}, start, inputs)

    def _follow_gradients(
        self, check: _Check, ends: dict[str, Any], start: int, inputs: dict[Any, str]
    ) -> None:
        attached = {
            name: value
            for name, value in ends.items()
            if getattr(value, "grad_fn", None) is not None
            and gradients.edge_of(value) not in inputs
        }
        if not attached:
            return
        if not self._follows_gradients:
            raise CannotJudge("gradients cannot be followed in this torch")
        # The region lives as long as the graph does, so it must not keep the graph alive.
        leaves = {name: id(t) for name, t in check.reach.tensors.items() if t.is_leaf}
        hooked = "register_hook" in check.reach.names
        check.forget_the_call()
        judge = functools.partial(self._backward, check, leaves, hooked)
        gradients.Region(start, inputs, attached, untraced(judge))

    def _backward(
        self,
        check: _Check,
        leaves: dict[str, int],
        hooked: bool,
        flow: gradients.Flow,
        wanted: set[int] | None,
    ) -> None:
        if self._objected or not flow.entered:
            return
        with self._trying():
            if not flow.whole or hooked:
                raise CannotJudge("gradients take a way through the call that cannot be followed")
            expected = check.reference.gradients(_PLAIN, flow.entered)
            assert expected
            got = {}
            want = {}
            # In the order of the backward pass, so that the first wrong one is nearest the cause.
            for name in sorted(expected.values, key=lambda n: -expected.last_use.get(n, 0)):
                ours = snapshot(self._torch, flow.left.get(name))
                theirs = expected.values[name]
                asked = (
                    wanted is None or leaves.get(name) in wanted or (ours and name not in leaves)
                )
                if asked and (ours or theirs):
                    known = theirs or ours
                    zeros = known._replace(data=self._torch.zeros_like(known.data))
                    want[name] = theirs or zeros
                    got[name] = (ours or zeros)._replace(dtype=known.dtype, device=known.device)

            def values(conditions: Conditions) -> dict[str, Any] | None:
                other = check.reference.gradients(conditions, flow.entered)
                return other.values if other else None

            evidence = Evidence(check.precision, values, want, drew=bool(check.want.drawn))
            wrong = self._first_wrong(check, got, want, evidence)
            self._backward_passes += 1
            if wrong:
                name, text = wrong
                module = _shown(name).rpartition(".")[0]
                if "." in module:
                    text = f"going backward, first in or just after {module}; {text}"
                self._object(check, f"{GRADIENT} {name}", text)

    def _check_example(self, make: Callable[[], Call]) -> None:
        """Run a program that the script only exported, on the inputs that it was exported with."""
        with self._trying():
            call = make()
            program = _Check(self._setting, self._torch, call._replace(original=call.compiled))
            check = _Check(self._setting, self._torch, call)
            if error := program.want.error or check.want.error:
                raise CannotJudge(f"{error[0]['type']}: {error[0]['message']:.300}")
            check.same_draws = program.want.drawn == check.want.drawn
            wrong = self._first_wrong(
                check, program.want.outputs, check.want.outputs, check.evidence()
            )
            self._compared += 1
            if wrong:
                self._object(check, *wrong)

    def _tell_rounding(self) -> None:
        if self._rounding and not self._objected:
            name, found = self._rounding
            text = _shown(f"{name} differs from eager by {found.text}, which rounding may explain")
            notable = found.verdict == "notable" and not self._setting.job["checks"]
            rounding = {"text": text, "notable": notable, "low_precision": self._low_precision}
            self._setting.report.add(rounding=rounding)

    def finish(self, ending: BaseException | None) -> None:
        if ending:
            return
        for make in list(self._interceptor.uncalled.values()):
            self._check_example(make)
        calls = _counted(self._compared, "call", "calls")
        passes = _counted(self._backward_passes, "backward pass", "backward passes")
        said = f"the eager oracle compared {calls} and {passes}"
        if self._setting.job["retry"] == "same draws":
            said += ", with Inductor's fallback_random so that both draw the same numbers"
        self._setting.report.add(notes=[said])
        self._tell_rounding()
        if not (self._compared or self._objected or self._setting.job["checks"]):
            self._unjudged("the script made no call of a compiled or exported function")
