"""The surroundings of an eager run: stand-ins for what it reaches, and no trace outside it."""

from __future__ import annotations

import builtins
import contextlib
import copy
import functools
import io
import itertools
import logging
import os
import random
import sys
import warnings
from typing import Any, Callable, NamedTuple

from ..hooking import is_present
from ..torch_hooks import MODULE_HOOKS
from .reach import CannotJudge, Reach

_RANKING = ("topk", "sort", "argsort", "kthvalue")


class Conditions(NamedTuple):
    """How one eager run departs from the call as the script made it."""

    wide: bool = False  # in float64
    nudge: int = 0  # the seed by which its inputs are moved by about one rounding
    filled: bool = False  # uninitialised memory holds NaN
    reseed: int = 0  # the seed for other random numbers


class _Unrepeatable:
    """Stands in for an iterator that an eager run would use up."""

    def __iter__(self) -> _Unrepeatable:
        return self

    def __next__(self) -> None:
        raise CannotJudge("the call uses up an iterator or a file, which cannot be run twice")

    def __getattr__(self, name: str) -> None:
        self.__next__()


class Generators:
    """Every source of random numbers that a call could draw from."""

    def __init__(self, torch: Any, own: list[Any]) -> None:
        self._torch = torch
        on_gpus = torch.cuda.default_generators if torch.cuda.is_initialized() else ()
        self._of_torch = [torch.default_generator, *on_gpus, *own]
        self._numpy: Any = sys.modules.get("numpy.random")

    def get(self) -> list[Any]:
        states = [each.get_state() for each in self._of_torch]
        return [*states, random.getstate(), self._numpy and self._numpy.get_state()]

    def put(self, states: list[Any]) -> None:
        *of_torch, of_python, of_numpy = states
        for generator, state in zip(self._of_torch, of_torch):
            generator.set_state(state)
        random.setstate(of_python)
        if self._numpy:
            self._numpy.set_state(of_numpy)

    def seed(self, seed: int) -> None:
        for generator in self._of_torch:
            generator.manual_seed(seed)
        for module in filter(None, (random, self._numpy)):
            module.seed(seed)

    def positions(self) -> list[int]:
        """A number for each, which is equal where the same has been drawn."""
        *of_torch, of_python, of_numpy = self.get()
        numbers = [hash(tuple(state.tolist())) for state in of_torch]
        numpy = (*of_numpy[1].tolist(), of_numpy[2]) if of_numpy else ()
        return [*numbers, hash(of_python[1]), hash(numpy)]


@functools.lru_cache(None)
def _relay(torch: Any) -> Any:
    """Makes a leaf into an inner node over the same memory, so that it may be changed in place."""
    steps = {
        "forward": staticmethod(lambda ctx, tensor: tensor.detach()),
        "backward": staticmethod(lambda ctx, gradient: gradient),
    }
    relay: Any = type("Relay", (torch.autograd.Function,), steps)
    return relay.apply


class Isolation(Reach):
    """Gives a call twins of its tensors, hides its output, and undoes what it can afterwards.

    In a process that is `disposable` there is nothing to protect, so most tensors need no twin.
    """

    def __init__(
        self,
        torch: Any,
        is_users: Callable[[str], bool],
        conditions: Conditions,
        *,
        disposable: bool,
    ) -> None:
        super().__init__(torch, is_users)
        self._conditions = conditions
        self._disposable = disposable
        self._storages: dict[object, Any] = {}
        self._nudges = torch.Generator().manual_seed(conditions.nudge)
        self.tied = False  # a nudged run ranked equal values, whose order nothing promises
        self.on_cpu = False  # whether twins in float64 go to the CPU, for want of room on the GPU
        self.roots: dict[str, Any] = {}  # the leaf that collects each tensor's gradient
        self.borrowed: dict[str, tuple[Any, Any]] = {}  # parameters and twins over the same memory

    def _override(self, owner: Any, name: str, value: Any) -> None:
        if name in vars(owner):
            self.callback(setattr, owner, name, vars(owner)[name])
        else:
            self.callback(delattr, owner, name)
        setattr(owner, name, value)

    def _silence(self) -> None:
        self.callback(logging.disable, logging.root.manager.disable)
        logging.disable()
        self.enter_context(warnings.catch_warnings(record=True))
        self.enter_context(contextlib.redirect_stdout(io.StringIO()))
        self.enter_context(contextlib.redirect_stderr(io.StringIO()))
        stock = builtins.open

        def open_to_read(file: Any, mode: str = "r", *args: Any, **kwargs: Any) -> Any:
            ours = self._is_users(sys._getframe(1).f_code.co_filename)
            if set(mode) & set("wax") and (ours or not isinstance(file, (int, str))):
                file = os.devnull
                mode = mode.replace("x", "w")
            return stock(file, mode, *args, **kwargs)

        for module in (builtins, io):
            self._override(module, "open", open_to_read)
        self._override(self._torch, "save", lambda *args, **kwargs: None)

    def __enter__(self) -> Isolation:
        torch = self._torch
        self.callback(torch.set_grad_enabled, torch.is_grad_enabled())
        self.callback(torch.set_default_dtype, torch.get_default_dtype())
        self._silence()
        if self._conditions.wide:  # a cast would round, or would mix two widths
            torch.set_default_dtype(torch.float64)
            for name in ("float", "half", "bfloat16"):
                self._override(torch.Tensor, name, torch.Tensor.double)
            stock = torch.Tensor.to

            def to(tensor: Any, *args: Any, **kwargs: Any) -> Any:
                moved = stock(tensor, *args, **kwargs)
                if moved.is_floating_point() and moved.element_size() in (2, 4):
                    return stock(tensor, moved.device, torch.float64)
                return moved

            self._override(torch.Tensor, "to", to)
        if self._conditions.nudge:
            for owner, name in itertools.product((torch, torch.Tensor), _RANKING):
                self._override(owner, name, self._noting_ties(getattr(owner, name)))
        return self

    def _noting_ties(self, rank: Any) -> Any:
        def ranked(input: Any, *args: Any, **kwargs: Any) -> Any:
            if not kwargs.get("stable"):
                self.tied |= input.detach().unique().numel() < input.numel()
            return rank(input, *args, **kwargs)

        return ranked

    def guard_bystanders(self) -> None:
        """Also undo what mocks and global hooks record, though the call does not lead to it."""
        bystanders = self.enter_context(Reach(self._torch, self._is_users, follows_mocks=True))
        hooks = vars(sys.modules[MODULE_HOOKS.module]) if is_present(MODULE_HOOKS) else {}
        tables = [table for name, table in hooks.items() if name.startswith("_global_")]
        with contextlib.suppress(CannotJudge):
            bystanders.reach([*self.mocks, *tables, sys.modules["__main__"]], "")

    def _nudged(self, values: Any) -> Any:
        """Round numbers stay: they carry no rounding, and a `floor` would jump at them."""
        torch = self._torch
        noise = torch.randn(values.shape, generator=self._nudges, dtype=torch.float64, device="cpu")
        generic = values != values.to(torch.bfloat16).to(values.dtype)
        return values * (1 + generic * noise.to(values.device) * 2.0**-24)

    def _widened(self, data: Any) -> Any:
        torch = self._torch
        device = "cpu" if self.on_cpu else data.device
        if not (data.is_floating_point() or data.is_complex()):
            return data.to(device, copy=True)
        wide = data.to(device, torch.complex128 if data.is_complex() else torch.float64, copy=True)
        return self._nudged(wide) if self._conditions.nudge and not data.is_complex() else wide

    def _copy(self, tensor: Any) -> Any:
        torch = self._torch
        data = tensor.detach()
        wide = self._conditions.wide
        if self._disposable and not wide:
            return data
        odd = data.is_nested or data.is_quantized or data.is_meta or data.is_conj() or data.is_neg()
        if type(data) is not torch.Tensor or data.layout != torch.strided or odd:
            return self._widened(data) if wide else data.clone()
        # Views of one tensor stay views of one.
        storage = data.untyped_storage()
        key = storage._cdata, wide and data.dtype
        if key not in self._storages:
            whole = data.new_empty(0).set_(storage)
            self._storages[key] = self._widened(whole) if wide else whole.clone()
        whole = self._storages[key]
        twin = whole.new_empty(0, dtype=whole.dtype if wide else data.dtype)
        return twin.set_(whole.untyped_storage(), data.storage_offset(), data.shape, data.stride())

    def _twin(self, tensor: Any, name: str) -> Any:
        torch = self._torch
        wide = self._conditions.wide
        if self._disposable and tensor.is_leaf and not wide:
            self.roots[name] = tensor
            return tensor
        # A second set of weights may not fit on the card. Their values are on the host already.
        borrows = type(tensor) is torch.nn.Parameter and not wide
        with torch.inference_mode(tensor.is_inference()), torch.enable_grad():
            data = tensor.data if borrows else self._copy(tensor)
            root = data.requires_grad_(tensor.requires_grad)
            twin = root
            if isinstance(tensor, torch.nn.Parameter):
                root = torch.nn.Parameter(root, tensor.requires_grad)
                twin = root
            elif not tensor.is_leaf:
                twin = _relay(torch)(root)
            if tensor.is_leaf and tensor.grad is not None:
                twin.grad = self._copy(tensor.grad)
        for key, value in vars(tensor).items():
            vars(twin).setdefault(key, value)
        if borrows:
            self.borrowed[name] = tensor, twin
        self.roots[name] = root
        return twin

    def stand_in(self, value: Any, name: str) -> Any:
        if isinstance(value, self._torch.Tensor):
            return self._twin(value, name)
        if isinstance(value, io.IOBase):  # even a fork shares its place in the file
            if not value.closed and not value.writable():
                return _Unrepeatable()
            return io.StringIO() if isinstance(value, io.TextIOBase) else io.BytesIO()
        if self._disposable:
            return value
        if type(value).__name__ == "ndarray":
            return value.copy(order="K")
        if hasattr(type(value), "__next__"):
            plain = type(value).__name__ in ("count", "range_iterator")
            return copy.copy(value) if plain else _Unrepeatable()
        return copy.deepcopy(value)
