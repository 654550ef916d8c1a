"""The eager oracle: compare each compiled or exported call with the same call in eager."""

from __future__ import annotations

import contextlib
import functools
import re
import sys
import time
import types
from typing import Any, Callable, Iterator

from . import chain, gradients
from .asides import Asides
from .closeness import Difference, bits, differ, flatten
from .compiling import Call, being, where
from .hooks import untraced
from .isolation import CannotJudge, Isolation
from .report import Report

_SECONDS = 120  # after so long in eager, further calls of a function go unchecked
_UNFIT = (AttributeError, ImportError, NameError)  # the script does not suit this build
_REDUCED = {"half", "bfloat16", "float16", "autocast"}
_UNSET = re.compile(r"empty|resize|^(\w*Tensor|new)$")
_DROPOUT = re.compile(r"(?i)dropout|scaled_dot|attention|transformer|lstm|gru|rnn")
_RANDOM = re.compile(
    r"(?i)^rand|normal_?$|uniform|bernoulli|multinomial|poisson|exponential_|gumbel|sample$|rrelu"
)


class Reference:
    """One run in eager, on twins."""

    def __init__(self, oracle: EagerOracle, call: Call, how: str = "") -> None:
        torch = oracle.torch
        self.error: Exception | None = None
        self.values: dict[str, Any] = {}
        self.slots: dict[str, tuple[dict[Any, Any], str]] = {}
        with oracle.isolated(call, double=how == "double") as (isolation, twin):
            if how == "filled":  # torch then fills what `empty` returns
                torch.manual_seed(torch.initial_seed() + 1)
                was = torch.are_deterministic_algorithms_enabled()
                lenient = torch.is_deterministic_algorithms_warn_only_enabled()
                isolation.callback(torch._C._set_deterministic_algorithms, was, warn_only=lenient)
                torch._C._set_deterministic_algorithms(True, warn_only=True)
            try:
                output = twin.original(*twin.args, **twin.kwargs)
                if isinstance(output, (types.GeneratorType, types.CoroutineType)):
                    raise CannotJudge("the call returns a generator, which runs only later")
                self.values.update(flatten(torch, output, "output"))
            except Exception as error:
                self.error = error
            for name, holder, key, value in isolation.rebound():
                self.values[name], self.slots[name] = value, (holder, key)
            self.drew, self.names = isolation.drew, isolation.names
        self.twins = {f"{twin.name} #{n}": twin for n, twin in enumerate(isolation.twins)}

    def state(self, side: str) -> Iterator[tuple[str, Any]]:
        for name, twin in self.twins.items():
            tensor = getattr(twin, side)
            yield f"{name} after the call", tensor
            if (
                twin.original.is_leaf
                and twin.original.requires_grad
                and not twin.original._backward_hooks
            ):
                yield f"gradient of {name}", tensor.grad


class EagerOracle:
    def __init__(
        self,
        torch: Any,
        job: dict[str, Any],
        is_users: Callable[[str], bool],
        report: Report,
        asides: Asides,
    ) -> None:
        self.torch, self._is_users, self._report, self._asides = torch, is_users, report, asides
        self._source: str = job["source"]
        self._fallback = job["fallback_random"]
        self._follows = gradients.install(torch, lambda: where.inside or where.in_eager)
        self._spent, self._stopped = 0.0, False
        self._checked: set[int] = set()
        self._drifted: set[int] = set()
        self.compared = self.passed_over = self.backward = 0

    @contextlib.contextmanager
    def isolated(self, call: Call, *, double: bool = False) -> Iterator[tuple[Isolation, Call]]:
        with Isolation(self.torch, self._is_users, double=double) as isolation, being("in_eager"):
            args = tuple(isolation.reach(a, f"argument {n}") for n, a in enumerate(call.args))
            kwargs = {key: isolation.reach(value, key) for key, value in call.kwargs.items()}
            original = isolation.reach(call.original, "self")
            yield isolation, call._replace(original=original, args=args, kwargs=kwargs)

    def unjudged(self, why: object) -> None:
        self._report.share(unjudged=f"the eager oracle cannot judge it: {why}")

    @contextlib.contextmanager
    def _trying(self) -> Iterator[None]:
        start = time.monotonic()
        try:
            yield
        except CannotJudge as reason:
            self.unjudged(reason)
        except Exception as error:
            self.unjudged(f"{type(error).__name__}: {error}"[:300])
        finally:
            self._spent += time.monotonic() - start

    def _object(self, name: str, text: str, line: Any, cause: Exception | None = None) -> None:
        self._stopped = True
        message = re.sub(r" #\d+", "", f"{name} differs from eager: {text}")
        link = {
            "type": "EagerMismatch",
            "bases": ["AssertionError"],
            "message": message,
            "frames": line,
        }
        print(f"regtrack: {message}", file=sys.__stderr__)
        self._asides.add("eager", [link, *(chain.describe(cause) if cause else ())], True)

    def _caller(self) -> list[Any]:
        frame: Any = sys._getframe()
        while frame and not self._is_users(frame.f_code.co_filename):
            frame = frame.f_back
        return [(frame.f_code.co_filename, frame.f_lineno, frame.f_code.co_name)] if frame else []

    def _precision(self, want: Reference) -> int:
        torch = self.torch
        kinds = [bits(torch, twin.original.dtype) for twin in want.twins.values()]
        cast = (
            torch.is_autocast_enabled() or torch.is_autocast_enabled("cpu") or want.names & _REDUCED
        )
        cuda = any(twin.original.is_cuda for twin in want.twins.values())
        tf32 = cuda and (
            any("Conv" in n or "conv" in n for n in want.names)
            or re.search("tf32|matmul_precision", self._source)
        )
        single = "float" in want.names or "float32" in want.names or 64 not in kinds
        return min([*kinds, 16 if cast or tf32 else 32 if single else 64])

    def _references(self, call: Call) -> dict[str, Reference]:
        found = {"": (want := Reference(self, call))}
        if want.error is None:
            unsteady = want.drew or any(map(_UNSET.search, want.names))
            for how in ("double", "filled")[: 1 + unsteady]:
                if (other := Reference(self, call, how)).error is None:
                    found[how] = other
        return found

    def around(self, call: Call) -> Any:
        key, runs, line = id(call.original), {}, self._caller()
        if (
            self._stopped
            or key in self._drifted
            or (self._spent > _SECONDS and key in self._checked)
        ):
            self.passed_over += 1
        else:
            with self._trying():
                runs = self._references(call)
        want = runs.get("")
        if want and want.drew and self._fallback:
            __import__("torch._inductor.config")._inductor.config.fallback_random = True
        twins = want.twins.items() if want else ()
        inputs = {gradients.edge_of(t.original): n for n, t in twins if t.original.requires_grad}
        start = self.torch.autograd._get_sequence_nr()
        try:
            with being("inside"):
                output = call.compiled(*call.args, **call.kwargs)
        except Exception as error:
            if want and isinstance(want.error, _UNFIT):
                self.unjudged(f"eager raises {want.error!r:.200}")
            elif want and want.error:
                self.compared += 1
                self._asides.natural += [want.error, error]
            elif want:
                self.unjudged(f"the compiled call raised {type(error).__name__}, and eager did not")
            raise
        if want:
            self._checked.add(key)
            with self._trying():
                self._judge(call, output, runs, line, start, inputs)
        return output

    def example(self, make: Callable[[], Call]) -> None:
        """Run a program that the script only exported, on the inputs that it was exported with."""
        with self._trying():
            call = make()
            got = Reference(self, call._replace(original=call.compiled))
            runs = self._references(call)
            if error := got.error or runs[""].error:
                raise error
            outputs = {name: v for name, v in got.values.items() if name.startswith("output")}
            if self._values(
                outputs, {n: self._outputs(r, call) for n, r in runs.items()}, runs[""], []
            ):
                self.compared += 1

    @staticmethod
    def _outputs(run: Reference, call: Call) -> dict[str, Any]:
        """An exported program keeps no Python state."""
        return {
            n: v for n, v in run.values.items() if call.kind == "compiled" or n not in run.slots
        }

    def _judge(
        self,
        call: Call,
        output: Any,
        runs: dict[str, Reference],
        line: Any,
        start: int,
        inputs: Any,
    ) -> None:
        torch, want = self.torch, runs[""]
        if want.error:
            return self._only_eager_raises(call, want.error, line)
        got = dict(flatten(torch, output, "output"))
        expected = {how: self._outputs(run, call) for how, run in runs.items()}
        got.update(
            {n: holder.get(key) for n, (holder, key) in want.slots.items() if n in expected[""]}
        )
        attached = {n: v for n, v in got.items() if getattr(v, "grad_fn", None) is not None}
        state = dict(want.state("original"))
        if call.kind != "compiled":
            own = [t for t in want.twins.values() if t.name.startswith("self")]
            changed = want.slots or any(not torch.equal(t.original, t.twin) for t in own)
            if changed and call.kind == "packaged":  # its state is out of sight from now on
                self._drifted.add(id(call.original))
            hidden = call.kind == "packaged" or want.slots
            state = {n: v for n, v in state.items() if not (hidden and "self" in n)}
        for how, run in runs.items():
            expected[how].update((n, v) for n, v in run.state("twin") if n in state)
        if not self._values({**got, **state}, expected, want, line):
            return
        self.compared += 1
        if call.kind != "packaged" and (found := self._layout(got, want)):
            return self._object(*found, line)
        if attached and not self._follows:
            raise CannotJudge("gradients cannot be followed in this torch")
        if attached:
            attached.update(
                (name, twin.original)
                for name, twin in want.twins.items()
                if twin.original.requires_grad and gradients.edge_of(twin.original) not in inputs
            )
            check = untraced(functools.partial(self._backward, call, runs, line))
            gradients.Region(start, inputs, attached, check)

    def _only_eager_raises(self, call: Call, error: Exception, line: Any) -> None:
        """Make sure, on the real arguments, that the twins were not what eager minded."""
        said = f"{type(error).__name__}: {error}"[:1000]
        if "is_compiling" not in self._source and "comptime" not in self._source:
            try:
                with Isolation(self.torch, self._is_users), being("in_eager"):
                    call.original(*call.args, **call.kwargs)
            except type(error):
                return self._object(
                    "the call", f"it returns, where eager raises {said}", line, error
                )
        raise CannotJudge(f"eager raises {said}")

    def _layout(self, got: dict[str, Any], want: Reference) -> tuple[str, str] | None:
        """Strides and sharing are the compiler's to choose, unless the script looks at them."""
        torch = self.torch
        pairs: list[Any] = [
            (n, v, want.values.get(n)) for n, v in got.items() if isinstance(v, torch.Tensor)
        ]
        for name, ours, theirs in pairs:
            if theirs.requires_grad and not ours.requires_grad:
                return name, "it does not require a gradient, and eager's does"
        pairs = [
            p
            for p in pairs
            if type(p[1]) is torch.Tensor and p[1].layout == torch.strided and p[1].numel()
        ]
        for name, *both in (
            pairs if re.search(r"\.stride\(\)|is_contiguous\(", self._source) else ()
        ):
            a, b = ([s for s, n in zip(t.stride(), t.shape) if n > 1] for t in both)
            if a != b:
                return name, f"compiled has strides {both[0].stride()}, eager {both[1].stride()}"
        given = [
            (n, t.original, t.twin) for n, t in want.twins.items() if t.twin.layout == torch.strided
        ]
        for name, *both in (
            pairs
            if re.search(r"data_ptr|_base\b|\w is (?!None|not None)\w+[,)}]", self._source)
            else ()
        ):
            for other, *others in (*pairs, *given):
                a, b = (
                    x.untyped_storage()._cdata == y.untyped_storage()._cdata
                    for x, y in zip(both, others)
                )
                if a != b:
                    return (
                        name,
                        f"it shares memory with {other} only {'compiled' if a else 'in eager'}",
                    )
        return None

    def _values(
        self, got: dict[str, Any], runs: dict[str, dict[str, Any]], want: Reference, line: Any
    ) -> bool:
        """Whether they agree. If not, it has objected or said that it cannot judge."""
        torch, precision = self.torch, self._precision(want)
        expected, exact, filled = (runs.get(how, {}) for how in ("", "double", "filled"))
        for name in [*expected, *got]:
            if name not in got or name not in expected:
                self._object(name, f"only {'compiled' if name in got else 'eager'} gives it", line)
                return False
        found: dict[str, Difference] = {}
        with torch.no_grad():
            random = {
                n for n in got if want.drew and differ(torch, filled.get(n), expected[n], None, 64)
            }
            for name, value in got.items():
                finer: Any = exact.get(name)
                if (
                    name in random
                    and getattr(finer, "dtype", None)
                    and differ(
                        torch,
                        finer.to(expected[name].dtype),
                        expected[name],
                        None,
                        16,
                    )
                ):
                    finer = None  # float64 drew other numbers
                unset = None if name in random else filled.get(name)
                if difference := differ(torch, value, expected[name], finer, precision, unset):
                    found[name] = difference
        dropout = any(map(_DROPOUT.search, want.names))
        in_step = any(
            n not in found and n.startswith("output") and getattr(got[n], "ndim", 0) for n in random
        )
        for name, difference in found.items():
            steady = (
                name not in random
                and not dropout
                and getattr(got[name], "is_floating_point", bool)()
            )
            by_chance = (
                want.drew and difference.of_values and not (steady or (in_step and self._fallback))
            )
            if difference.sure and not by_chance:
                self._object(name, difference.text, line)
                return False
        for name, difference in found.items():
            if want.drew and dropout and not any(map(_RANDOM.search, want.names)):
                self._report.share(retry=True)
            why = "is random" if want.drew else f"may differ only by rounding ({difference.text})"
            raise CannotJudge(re.sub(r" #\d+", "", f"{name} {why}"))
        return True

    def _expected_gradients(
        self, call: Call, run: Reference, flow: gradients.Flow
    ) -> dict[str, Any]:
        torch = self.torch
        ends = {**{name: twin.twin for name, twin in run.twins.items()}, **run.values}
        pairs = [
            (ends[n], g.to(ends[n].dtype)) for n, g in flow.entered.items() if ends[n].requires_grad
        ]
        roots = {name: twin.root for name, twin in run.twins.items() if twin.root.requires_grad}
        if not pairs or not roots:
            return dict.fromkeys(roots)
        with self.isolated(call):
            outputs, seeds = zip(*pairs)
            found = torch.autograd.grad(
                outputs, [*roots.values()], seeds, retain_graph=True, allow_unused=True
            )
        return dict(zip(roots, found))

    def _backward(
        self,
        call: Call,
        runs: dict[str, Reference],
        line: Any,
        flow: gradients.Flow,
        wanted: set[int] | None,
    ) -> None:
        if self._stopped or not flow.entered:
            return
        with self._trying():
            want = runs[""]
            if not flow.whole or "register_hook" in want.names:
                raise CannotJudge("gradients take a way through the call that cannot be followed")
            expected = {"": self._expected_gradients(call, want, flow)}
            with contextlib.suppress(Exception):
                expected["double"] = self._expected_gradients(call, runs["double"], flow)
            precision = self._precision(want)
            for name, gradient in expected[""].items():
                got, twin = flow.left.get(name), want.twins[name]
                asked = (
                    wanted is None
                    or id(twin.original) in wanted
                    or (got is not None and not twin.original.is_leaf)
                )
                if not asked or (got is None and gradient is None):
                    continue
                zeros = self.torch.zeros_like(gradient if got is None else got)
                got, gradient = (zeros if g is None else g for g in (got, gradient))
                finer = expected.get("double", {}).get(name)
                if found := differ(self.torch, got.to(gradient.dtype), gradient, finer, precision):
                    if not found.sure:
                        raise CannotJudge(f"a gradient may differ only by rounding ({found.text})")
                    return self._object(f"gradient of {name}", found.text, line)
            self.backward += 1

    def finish(self, checks: bool) -> None:
        """`checks` says that the script has checks of its own."""
        said = f"the eager oracle compared {self.compared} call{'s' * (self.compared != 1)}"
        said += f" and {self.backward} backward pass{'es' * (self.backward != 1)}"
        said += f", and passed over {self.passed_over} more" * bool(self.passed_over)
        said += ", with Inductor's fallback_random so that dropout matches" * self._fallback
        self._report.add(notes=[said])
        if not (self.compared or self._stopped or checks):
            self.unjudged("the script made no call of a compiled or exported function")
