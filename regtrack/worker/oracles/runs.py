"""One eager run of a call that the script is about to make compiled."""

from __future__ import annotations

import types
from typing import Any, Callable, NamedTuple

from ..hooking import lookup
from ..observe import chain
from ..observe.calls import Call, being
from ..torch_hooks import FILL_EMPTY
from .closeness import same
from .isolation import Conditions, Generators, Isolation
from .reach import CannotJudge
from .snapshots import Snapshot, flatten, snapshot

UNCHANGED = "unchanged"  # stands for the values of a tensor that are as they were before the call


class Subject(NamedTuple):
    """A call, with the state of all that it reaches as that was before it."""

    torch: Any
    is_users: Callable[[str], bool]
    call: Call
    before: dict[str, Any]  # snapshots, by name


class Result(NamedTuple):
    """What an eager run gave. Tensors are snapshots."""

    error: list[dict[str, Any]]  # empty if it returned
    outputs: dict[str, Any]
    stored: dict[str, Any]  # in lists, dictionaries, attributes and globals
    state: dict[str, Any]
    drawn: dict[int, int]  # for each generator that it used, where it left that
    tied: bool = False


class Gradients(NamedTuple):
    """What flows out of an eager run for the gradients that flowed into the compiled one."""

    values: dict[str, Any]
    last_use: dict[str, int]  # larger for a tensor that the call used later


def _is_unchanged(now: Any, before: Any) -> bool:
    if not isinstance(now, Snapshot) or not isinstance(before, Snapshot):
        return False
    if now.data is None or before.data is None or now.data.shape != before.data.shape:
        return False
    return now.dtype == before.dtype and bool(same(now.data, before.data).all())


def _last_uses(outputs: list[Any], roots: dict[str, Any]) -> dict[str, int]:
    names = {id(root): name for name, root in roots.items()}
    uses: dict[str, int] = {}
    seen = set()
    pending = [output.grad_fn for output in outputs if output.grad_fn]
    while pending:
        node = pending.pop()
        for inner, _ in node.next_functions:
            if name := names.get(id(getattr(inner, "variable", None))):
                uses[name] = max(uses.get(name, 0), node._sequence_nr())
            elif inner is not None and inner not in seen:
                seen.add(inner)
                pending.append(inner)
    return uses


class EagerRun:
    """Making one runs the call. It keeps the autograd graph, to be asked for gradients later."""

    def __init__(
        self, subject: Subject, conditions: Conditions, *, disposable: bool, on_cpu: bool = False
    ) -> None:
        self._subject = subject
        self._conditions = conditions
        self._disposable = disposable
        self._on_cpu = on_cpu
        self._ends: dict[str, Any] = {}  # every tensor through which a gradient may enter
        with self._isolation() as isolation, being("in_eager"):
            call = isolation.take(subject.call)
            if not disposable:
                isolation.guard_bystanders()
            try:
                self.result = self._run(isolation, call)
            finally:
                self._give_back(isolation)
        self._roots = {name: root for name, root in isolation.roots.items() if root.requires_grad}

    def _isolation(self) -> Isolation:
        subject = self._subject
        isolation = Isolation(
            subject.torch, subject.is_users, self._conditions, disposable=self._disposable
        )
        isolation.on_cpu = self._on_cpu
        return isolation

    def _fill_empty_memory(self, isolation: Isolation) -> None:
        torch = self._subject.torch
        switch = lookup(FILL_EMPTY)
        was = torch.are_deterministic_algorithms_enabled()
        lenient = torch.is_deterministic_algorithms_warn_only_enabled()
        isolation.callback(switch, was, warn_only=lenient)
        switch(True, warn_only=True)

    def _run(self, isolation: Isolation, call: Call) -> Result:
        torch = self._subject.torch
        generators = Generators(torch, isolation.generators)
        isolation.callback(generators.put, generators.get())
        if self._conditions.reseed:
            generators.seed(self._conditions.reseed)
        if self._conditions.filled:
            self._fill_empty_memory(isolation)
        start = generators.positions()
        try:
            output = call.original(*call.args, **call.kwargs)
        except Exception as error:
            return Result(chain.describe(error), {}, {}, {}, {})
        if isinstance(output, (types.GeneratorType, types.CoroutineType)):
            raise CannotJudge("the call returns a generator, which runs only later")
        drawn = {n: now for n, now in enumerate(generators.positions()) if now != start[n]}
        outputs = dict(flatten(torch, output, "output"))
        stored = isolation.stored()
        self._ends = {**isolation.tensors, **outputs, **stored}
        state = {}
        for name, value in isolation.state().items():
            taken = snapshot(torch, value)
            unchanged = _is_unchanged(taken, self._subject.before.get(name))
            state[name] = taken._replace(data=UNCHANGED) if unchanged else taken
        outputs, stored = (
            {n: snapshot(torch, v) for n, v in each.items()} for each in (outputs, stored)
        )
        return Result([], outputs, stored, state, drawn, isolation.tied)

    def _give_back(self, isolation: Isolation) -> None:
        """A weight that the run changed in the script's own memory gets its values back."""
        torch = self._subject.torch
        for name, (parameter, twin) in isolation.borrowed.items():
            before = self._subject.before[f"{name} after the call"]
            if before.data is not None and not _is_unchanged(snapshot(torch, parameter), before):
                twin.data = twin.data.clone()
                values = (
                    torch.view_as_complex(before.data) if parameter.is_complex() else before.data
                )
                parameter.data.copy_(values)

    def gradients(self, entered: dict[str, Any]) -> Gradients:
        torch = self._subject.torch
        ends = self._ends
        used = [name for name in entered if ends[name].requires_grad]
        if not used or not self._roots:
            return Gradients(dict.fromkeys(self._roots), {})
        outputs = [ends[name] for name in used]
        seeds = [entered[name].to(ends[name].device, ends[name].dtype) for name in used]
        roots = list(self._roots.values())
        for root in roots:  # the compiled gradient is taken before such hooks too
            (root._backward_hooks or {}).clear()
        with self._isolation() as isolation, being("in_eager"):
            if not self._disposable:  # a checkpoint runs parts of the call again
                isolation.guard_bystanders()
            found = torch.autograd.grad(outputs, roots, seeds, retain_graph=True, allow_unused=True)
        values = {name: snapshot(torch, each) for name, each in zip(self._roots, found)}
        return Gradients(values, _last_uses(outputs, self._roots))
