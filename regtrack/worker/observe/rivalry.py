"""Compare an edited function with the original in eager, on its real inputs and on varied ones.

The tool marks the original's source. A call of COMPARE begins each function that was edited, and
one of NOTE surrounds each value that it wants to know, such as a test that the edit replaces.
"""

from __future__ import annotations

import builtins
import copy
import functools
import inspect
import sys
import types
from collections import Counter
from importlib.machinery import SourceFileLoader
from typing import Any, Callable, Iterator, NamedTuple

from ..protocol import COMPARE, NOTE
from . import chain
from .varying import Variation, variations

_CALLS = 3  # that are compared, of each function
_VARIED = 6  # tensors of one call
_AS_GIVEN = Variation("as given", lambda tensor: tensor)


def read_instead(sources: dict[str, str]) -> None:
    """Import these texts in place of the files, which stay as they are."""
    stock = SourceFileLoader.get_data
    stock_code = SourceFileLoader.get_code

    def get_data(loader: Any, path: str) -> bytes:
        texts = [text for file, text in sources.items() if path.endswith(file)]
        return texts[0].encode() if texts else stock(loader, path)

    def get_code(loader: Any, name: str) -> Any:
        """The file's bytecode is neither read nor written."""
        if loader.path.endswith(tuple(sources)):
            return loader.source_to_code(get_data(loader, loader.path), loader.path)
        return stock_code(loader, name)

    SourceFileLoader.get_data = get_data  # type: ignore[method-assign, assignment]
    SourceFileLoader.get_code = get_code  # type: ignore[method-assign, assignment]


def _functions(code: types.CodeType) -> Iterator[types.CodeType]:
    """Those that `def` and `class` make, in the order of the source. An edit adds none."""
    for inner in code.co_consts:
        if isinstance(inner, types.CodeType) and not inner.co_name.startswith("<"):
            yield inner
            yield from _functions(inner)


def _called(code: types.CodeType, names: dict[str, Any], values: dict[str, Any]) -> Any:
    """Run a function's code on `values`, which holds its arguments and its closure by name."""
    cells = tuple(types.CellType(values[name]) for name in code.co_freevars)
    function = types.FunctionType(code, names, closure=cells)
    signature = inspect.signature(function)
    bound = inspect.BoundArguments(signature, {n: values[n] for n in signature.parameters})
    return function(*bound.args, **bound.kwargs)


class _Result(NamedTuple):
    """All that a call leaves behind."""

    values: Any  # what it returned, and its tensors afterwards
    gradients: list[Any]
    error: Exception | None = None


class _Call:
    """One real call of a function, which can be made again on copies of its inputs."""

    def __init__(self, frame: types.FrameType) -> None:
        self._torch = sys.modules["torch"]
        self._names = frame.f_globals
        self._names.setdefault("torch", self._torch)
        self._values = dict(frame.f_locals)
        self.tensors = list({id(t): t for t in self._tensors_in(self._values)}.values())

    def _leaves(self, tree: Any) -> list[Any]:
        leaves: list[Any] = self._torch.utils._pytree.tree_flatten(tree)[0]
        return leaves

    def _tensors_in(self, values: dict[str, Any]) -> list[Any]:
        """The arguments first, and then what a module among them holds."""
        torch = self._torch
        leaves = self._leaves(values)
        modules = [leaf for leaf in leaves if isinstance(leaf, torch.nn.Module)]
        held = [
            tensor for module in modules for tensor in (*module.buffers(), *module.parameters())
        ]
        return [leaf for leaf in (*leaves, *held) if isinstance(leaf, torch.Tensor)]

    def _copies(
        self, place: int, variation: Variation, *, grad: bool
    ) -> tuple[Any, list[Any], list[Any]]:
        """The values, the tensors among them, and the leaves to take gradients of."""
        torch = self._torch
        copies: dict[int, Any] = {}
        leaves = []
        for number, tensor in enumerate(self.tensors):
            made = tensor.detach().clone()
            made = variation.change(made) if number == place else made
            if isinstance(tensor, torch.nn.Parameter):
                made = torch.nn.Parameter(made, grad and made.is_floating_point())
                if made.requires_grad:
                    leaves.append(made)
            elif grad and made.is_floating_point():
                leaves.append(made.requires_grad_())
                made = made.clone()  # the function may write to it
            copies[id(tensor)] = made
        tensors = list(copies.values())
        shared = {id(leaf): leaf for leaf in self._leaves(self._values) if inspect.ismodule(leaf)}
        return copy.deepcopy(self._values, {**shared, **copies}), tensors, leaves

    def _gradients(self, returned: Any, leaves: list[Any]) -> list[Any]:
        torch = self._torch
        outputs = [each for each in self._leaves(returned) if getattr(each, "requires_grad", False)]
        # Unequal weights, since a plain sum hides the gradient of whatever is normalised.
        weights = [
            torch.arange(each.numel(), device=each.device).view(each.shape) % 7 + 1
            for each in outputs
        ]
        total = sum((each * weight).sum() for each, weight in zip(outputs, weights))
        found = (
            torch.autograd.grad(total, leaves, allow_unused=True)
            if outputs and leaves
            else [None] * len(leaves)
        )
        return [
            torch.zeros_like(leaf) if each is None else each for each, leaf in zip(found, leaves)
        ]

    def again(
        self, code: types.CodeType, place: int, variation: Variation, *, grad: bool
    ) -> _Result:
        torch = self._torch
        values, tensors, leaves = self._copies(place, variation, grad=grad)
        torch.manual_seed(0)
        try:
            with torch.set_grad_enabled(grad):
                returned = _called(code, self._names, values)
                gradients = self._gradients(returned, leaves)
        except Exception as error:
            return _Result(None, [], error)
        return _Result([self._leaves(returned), tensors, self._tensors_in(values)], gradients)

    def differs(self, ours: Any, theirs: Any) -> bool:
        """A number may have become a tensor, but no tensor may change its shape or type."""
        torch = self._torch
        ours = self._leaves(ours)
        theirs = self._leaves(theirs)
        if len(ours) != len(theirs):
            return True
        for want, got in zip(ours, theirs):
            if isinstance(want, (int, float)) and isinstance(got, torch.Tensor) and not got.dim():
                want = torch.tensor(want, dtype=got.dtype if got.is_floating_point() else None).to(
                    got.device
                )
            try:
                if isinstance(want, (torch.Tensor, int, float)):
                    torch.testing.assert_close(got, want, equal_nan=True)
                elif isinstance(want, (str, type(None))):
                    assert got == want
                elif not isinstance(want, torch.nn.Module):  # nothing shows that these are equal
                    return True
            except (AssertionError, TypeError):
                return True
        return False


def _is_refusal(error: Exception, code: types.CodeType) -> bool:
    """Whether the function itself raised it on purpose."""
    link = chain.describe(error)[0]
    return bool(link.get("deliberate")) and link["frames"][-1][0] == code.co_filename


def _breaks_check(error: Exception) -> bool:
    return any(function == "_check" for _, _, function in chain.describe(error)[0]["frames"])


class Rivalry:
    """`seen` is what the trial reports: see `Agreement` in the tool."""

    def __init__(self, rivals: dict[str, list[str]]) -> None:
        """By file: the marked original, and the edited source."""
        self._rivals = rivals
        self._calls: Counter[types.CodeType] = Counter()
        self._noted: list[tuple[str, int]] = []
        self._sizes: list[int] = []
        self._is_comparing = False
        self.seen: dict[str, Any] = {
            "functions": 0,
            "inputs": 0,
            "difference": "",
            "noted": {},
            "sizes": [],
        }

    def install(self) -> None:
        vars(builtins).update({COMPARE: self._compare, NOTE: self._note})

    def _note(self, name: str, value: Any) -> Any:
        self._noted.append((name, int(value)))
        if not (self._is_comparing or self._rivals):
            self._keep_notes()
        return value

    def _keep_notes(self) -> None:
        for name, value in self._noted:
            values = self.seen["noted"].setdefault(name, [])
            if value not in values and len(values) < 10:
                values.append(value)
        self.seen["sizes"] = sorted({*self.seen["sizes"], *self._sizes})[:10]
        self._noted.clear()

    def _rival(self, code: types.CodeType) -> types.CodeType:
        (texts,) = (
            texts for file, texts in self._rivals.items() if code.co_filename.endswith(file)
        )
        ours, theirs = (_functions(compile(text, code.co_filename, "exec")) for text in texts)
        place = code.co_name, code.co_firstlineno
        return next(
            new for old, new in zip(ours, theirs) if (old.co_name, old.co_firstlineno) == place
        )

    def _noting_sizes(self, run: Callable[[], _Result]) -> _Result:
        """Note each size and integer that is data."""
        import torch
        from torch.utils._python_dispatch import TorchDispatchMode

        sizes = self._sizes

        class Sizes(TorchDispatchMode):  # type: ignore[misc]
            supports_higher_order_operators = True

            def __torch_dispatch__(
                self, func: Any, types: Any, args: Any = (), kwargs: Any = None
            ) -> Any:
                made = func(*args, **kwargs or {})
                first = made[0] if isinstance(made, tuple) and made else made
                if type(made) is int and made >= 0 and "scalar_dense" in str(func):
                    sizes.append(made)
                elif torch.Tag.dynamic_output_shape in getattr(func, "tags", ()):
                    sizes.extend(first.shape[:1])
                return made

        with Sizes():
            return run()

    def _difference(
        self, call: _Call, code: Any, rival: Any, place: int, variation: Variation
    ) -> str:
        """How the two differ on one input, or an empty string."""
        for grad in (variation.is_finite, False):  # some functions refuse tensors that need one
            self._noted.clear()
            self._sizes.clear()
            want = self._noting_sizes(
                functools.partial(call.again, code, place, variation, grad=grad)
            )
            if not want.error:
                break
        if want.error and not _is_refusal(want.error, code):
            return f"the original raises {want.error!r:.100}" if variation is _AS_GIVEN else ""
        noted = list(self._noted)
        got = call.again(rival, place, variation, grad=grad)
        self._noted[:] = noted
        if want.error and not got.error:
            return "it accepts what the original refuses"
        if got.error and not want.error:
            is_assumed = variation is not _AS_GIVEN and _breaks_check(got.error)
            return "" if is_assumed else f"it raises {got.error!r:.100}"
        if call.differs(want.values, got.values):
            return "its values differ"
        if call.differs(want.gradients, got.gradients):
            return "its gradients differ"
        self.seen["inputs"] += 1
        self._keep_notes()
        return ""

    def _first_difference(self, frame: types.FrameType) -> str:
        call = _Call(frame)
        rival = self._rival(frame.f_code)
        ways = [(0, _AS_GIVEN)]
        for place, tensor in enumerate(call.tensors[:_VARIED]):
            ways += [(place, each) for each in variations(tensor)]
        for place, variation in ways:
            if found := self._difference(call, frame.f_code, rival, place, variation):
                return f"{found}, with input {place + 1} {variation.name}"
        return ""

    def _compare(self) -> None:
        frame = sys._getframe(1)
        if self._is_comparing or self._calls[frame.f_code] >= _CALLS or self.seen["difference"]:
            return
        self._calls[frame.f_code] += 1
        self.seen["functions"] = len(self._calls)
        self.seen["difference"] = "the comparison did not end"
        self._is_comparing = True
        try:
            with sys.modules["torch"].random.fork_rng():
                self.seen["difference"] = self._first_difference(frame)
        except Exception as error:
            self.seen["difference"] = f"its inputs cannot be copied: {error!r:.100}"
        finally:
            self._is_comparing = False
