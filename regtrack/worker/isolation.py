"""Run a call a second time, and leave no trace of it.

Whatever the call can reach gets a twin of each tensor for the while, and is then put back.
"""

from __future__ import annotations

import builtins
import collections
import contextlib
import copy
import functools
import io
import logging
import os
import random
import sys
import types
import warnings
from typing import Any, Callable, Iterator, NamedTuple

_MAX_OBJECTS = 300_000
_ATOMS = (type(None), bool, int, float, complex, str, bytes, types.CodeType, logging.Logger)
_STATEFUL = ("torch.nn", "torch.optim", "torch.distributions", "torch.amp", "torch.ao")
_ABSENT = object()


class CannotJudge(BaseException):
    """Not an Exception, so that no handler of the script's takes it."""


class Twin(NamedTuple):
    name: str
    original: Any
    twin: Any
    root: Any  # the leaf that collects its gradient


class _Unrepeatable:
    def __iter__(self) -> _Unrepeatable:
        return self

    def __next__(self) -> None:
        raise CannotJudge("the call uses up an iterator, which cannot be run twice")

    def __getattr__(self, name: str) -> None:
        self.__next__()


def _names(code: types.CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _names(constant)


def _refill(holder: Any, items: list[Any]) -> None:
    """Give a container these contents, touching it as little as can be."""
    if isinstance(holder, dict):
        base: Any = collections.OrderedDict if isinstance(holder, collections.OrderedDict) else dict
        if [*map(id, base.keys(holder))] != [id(key) for key, _ in items]:
            base.clear(holder)
        for key, value in items:
            if base.get(holder, key, _ABSENT) is not value:
                base.__setitem__(holder, key, value)
    elif [*map(id, holder)] != [*map(id, items)]:
        holder.clear()
        (holder.update if isinstance(holder, set) else holder.extend)(items)


@functools.lru_cache(None)
def _relay(torch: Any) -> Any:
    """Makes a leaf into an inner node over the same memory, so that it may be changed in place."""
    steps = {
        "forward": staticmethod(lambda ctx, tensor: tensor.detach()),
        "backward": staticmethod(lambda ctx, gradient: gradient),
    }
    relay: Any = type("Relay", (torch.autograd.Function,), steps)
    return relay.apply


class Isolation(contextlib.ExitStack):
    def __init__(
        self, torch: Any, is_users: Callable[[str], bool], *, double: bool = False
    ) -> None:
        super().__init__()
        self._torch, self._is_users, self._double = torch, is_users, double
        self._seen: dict[int, tuple[Any, Any]] = {}
        self._storages: dict[object, Any] = {}
        self._slots: list[tuple[str, dict[Any, Any], dict[Any, Any]]] = []
        self._namespaces: dict[int, set[str]] = {}
        self._draws: list[Callable[[], bool]] = []
        self.twins: list[Twin] = []
        self.names: set[str] = set()  # that the user's code mentions, and classes of modules

    def __enter__(self) -> Isolation:
        torch, numpy = self._torch, sys.modules.get("numpy.random")
        self._keep(torch.get_rng_state, torch.set_rng_state)
        for index in range(torch.cuda.device_count()) if torch.cuda.is_initialized() else ():
            self._generator(torch.cuda.default_generators[index])
        for module, get, put in (
            (random, "getstate", "setstate"),
            (numpy, "get_state", "set_state"),
        ):
            if module:
                self.callback(getattr(module, put), getattr(module, get)())
        self.callback(torch._C._set_grad_enabled, torch.is_grad_enabled())
        self.callback(torch.set_default_dtype, torch.get_default_dtype())
        self.callback(logging.disable, logging.root.manager.disable)
        logging.disable()
        self.enter_context(warnings.catch_warnings(record=True))
        self.enter_context(contextlib.redirect_stdout(io.StringIO()))
        self.enter_context(contextlib.redirect_stderr(io.StringIO()))
        stock = builtins.open

        def open_to_read(file: Any, mode: str = "r", *args: Any, **kwargs: Any) -> Any:
            ours = self._is_users(sys._getframe(1).f_code.co_filename)
            if set(mode) & set("wax") and (ours or not isinstance(file, (int, str))):
                file, mode = os.devnull, mode.replace("x", "w")
            return stock(file, mode, *args, **kwargs)

        for module in (builtins, io):
            self.callback(setattr, module, "open", stock)
            vars(module)["open"] = open_to_read
        self.callback(setattr, torch, "save", torch.save)
        torch.save = lambda *args, **kwargs: None
        if self._double:
            torch.set_default_dtype(torch.float64)
            if "float" not in vars(torch.Tensor):  # `.float()` would mix the two widths
                torch.Tensor.float = torch.Tensor.double
                self.callback(delattr, torch.Tensor, "float")
        return self

    def _keep(self, get: Callable[[], Any], put: Callable[[Any], object]) -> None:
        state = get()
        self.callback(put, state)
        self._draws.append(lambda: not self._torch.equal(state, get()))

    def _generator(self, generator: Any) -> None:
        self._keep(generator.get_state, generator.set_state)

    @property
    def drew(self) -> bool:
        """Whether torch's random numbers were used."""
        return any(changed() for changed in self._draws)

    def rebound(self) -> Iterator[tuple[str, dict[Any, Any], str, Any]]:
        """Attributes and entries that were given another tensor: the name, where, and the value."""
        for name, holder, before in self._slots:
            for key, value in list(holder.items()):
                fresh = isinstance(value, self._torch.Tensor) and value is not before.get(key)
                if fresh and isinstance(key, str):
                    yield f"{name}.{key}".lstrip("."), holder, key, value

    def _copy(self, tensor: Any) -> Any:
        torch, data = self._torch, tensor.detach()
        wider = {torch.complex64: torch.complex128}.get(data.dtype, torch.float64)
        if self._double and (data.is_floating_point() or data.is_complex()):
            return data.to(wider, copy=True)
        odd = data.is_nested or data.is_quantized or data.is_meta or data.is_conj() or data.is_neg()
        if type(data) is not torch.Tensor or data.layout != torch.strided or odd:
            return data.clone()
        storage = data.untyped_storage()  # views of one tensor stay views of one
        if storage._cdata not in self._storages:
            self._storages[storage._cdata] = storage.clone()
        shared = self._storages[storage._cdata]
        return data.new_empty(0).set_(shared, data.storage_offset(), data.shape, data.stride())

    def _tensor(self, tensor: Any, name: str) -> Any:
        torch = self._torch
        kind = type(tensor).__name__
        if kind.startswith(("Uninit", "Fake")) or torch._C._functorch.is_functorch_wrapped_tensor(
            tensor
        ):
            raise CannotJudge(f"{name} has no values of its own ({kind})")
        with torch.inference_mode(tensor.is_inference()), torch.enable_grad():
            twin = root = self._copy(tensor).requires_grad_(tensor.requires_grad)
            if isinstance(tensor, torch.nn.Parameter):
                twin = root = torch.nn.Parameter(root, tensor.requires_grad)
            elif not tensor.is_leaf:
                twin = _relay(torch)(root)
            if tensor.is_leaf and tensor.grad is not None:
                twin.grad = self.reach(tensor.grad, f"{name}.grad")
        for key, value in vars(tensor).items():
            vars(twin).setdefault(key, value)
        self.twins.append(Twin(name, tensor, twin, root))
        return twin

    def _container(self, holder: Any, name: str, dotted: bool = False) -> None:
        if isinstance(holder, dict):
            items: list[Any] = list(holder.items())
            self.callback(_refill, holder, items)

            def path(key: Any) -> str:
                if key in ("_parameters", "_buffers", "_modules"):
                    return name
                word = key if isinstance(key, (str, int)) else type(key).__name__
                return f"{name}.{word}" if dotted or isinstance(key, str) else f"{name}[{word}]"

            new = [
                (self.reach(k, name), self.reach(v, path(k if type(k) in _ATOMS else 0)))
                for k, v in items
            ]
            self._slots.append((name, holder, dict(new)))
        else:
            items = list(holder)
            self.callback(_refill, holder, items)
            new = [self.reach(item, f"{name}[{n}]") for n, item in enumerate(items)]
        _refill(holder, new)

    def _attribute(self, owner: Any, key: str, name: str, put: Any = setattr) -> None:
        try:
            value = vars(owner)[key] if isinstance(owner, type) else getattr(owner, key)
        except (AttributeError, ValueError):  # an empty slot or cell
            return

        def restore() -> None:
            now = vars(owner).get(key) if isinstance(owner, type) else getattr(owner, key, None)
            if now is not value:
                put(owner, key, value)

        self.callback(restore)
        if (new := self.reach(value, name)) is not value:
            put(owner, key, new)

    def _globals(self, namespace: dict[str, Any], names: set[str]) -> None:
        if id(namespace) not in self._namespaces:
            self.callback(_refill, namespace, list(namespace.items()))
        done = self._namespaces.setdefault(id(namespace), set())
        for name in sorted(names & namespace.keys()):
            if name not in done and not name.startswith("__"):
                done.add(name)
                namespace[name] = self.reach(namespace[name], name)

    def _function(self, function: Any, name: str) -> None:
        if "_regtrack_original" in vars(function):
            self.reach(vars(function)["_regtrack_original"], name)
            return
        code = function.__code__
        for variable, cell in zip(code.co_freevars, function.__closure__ or ()):
            self._attribute(cell, "cell_contents", variable)
        if self._is_users(function.__globals__.get("__file__") or ""):
            self.names.update(names := set(_names(code)))
            self._globals(function.__globals__, names)
            self._container(vars(function), function.__name__, dotted=True)
            for key in ("__defaults__", "__kwdefaults__"):
                self._attribute(function, key, name)

    def _class(self, kind: type) -> None:
        module = sys.modules.get(kind.__module__)
        if self._is_users(getattr(module, "__file__", None) or ""):
            for key in [*vars(kind)]:
                if not key.startswith("__") or isinstance(vars(kind)[key], types.FunctionType):
                    self._attribute(kind, key, f"{kind.__name__}.{key}")
            for base in kind.__bases__:
                self.reach(base, "")

    def _instance(self, value: Any, name: str) -> None:
        kind, torch = type(value), self._torch
        module = str(kind.__module__)
        if isinstance(value, torch.nn.Module):
            self.names.add(kind.__name__)
            if isinstance(value, torch.jit.ScriptModule) and [*value.buffers()] and value.training:
                raise CannotJudge("a TorchScript module keeps its state where it cannot be copied")
        elif module.startswith(
            ("torch.", "threading", "unittest", "logging")
        ) and not module.startswith(_STATEFUL):
            return
        self.reach(kind, "")
        with contextlib.suppress(AttributeError):
            if isinstance(attributes := object.__getattribute__(value, "__dict__"), dict):
                self._container(attributes, name, dotted=True)
        for base in kind.__mro__:
            for slot in (s for s in vars(base).get("__slots__", ()) if not s.startswith("__")):
                self._attribute(value, slot, f"{name}.{slot}", object.__setattr__)

    def _replacement(self, value: Any, name: str) -> Any:
        """For what is not changed in place; otherwise the value itself."""
        kind = type(value)
        if isinstance(value, self._torch.Tensor):
            return self._tensor(value, name)
        if isinstance(value, tuple):
            items = [self.reach(item, f"{name}[{n}]") for n, item in enumerate(value)]
            if [*map(id, items)] == [*map(id, value)]:
                return value
            return tuple.__new__(kind, items) if hasattr(kind, "_fields") else kind(items)
        if isinstance(value, functools.partial):
            function, args, keywords = self.reach((value.func, value.args, value.keywords), name)
            return functools.partial(function, *args, **keywords)
        if isinstance(value, io.IOBase):
            return io.StringIO() if isinstance(value, io.TextIOBase) else io.BytesIO()
        if isinstance(value, (random.Random, bytearray)) or kind.__module__.startswith(
            "numpy.random"
        ):
            return copy.deepcopy(value)
        if kind.__name__ == "ndarray":
            return value.copy(order="K")
        if hasattr(kind, "__next__") and not hasattr(value, "__dict__"):
            plain = kind.__name__ in ("count", "range_iterator")
            with contextlib.suppress(TypeError):
                return copy.copy(value) if plain else _Unrepeatable()
            return _Unrepeatable()
        return value

    def reach(self, value: Any, name: str) -> Any:
        """Take in a value and all that it leads to. Returns what the call gets in its place."""
        if isinstance(value, _ATOMS):
            return value
        if id(value) in self._seen:
            return self._seen[id(value)][1]
        if len(self._seen) > _MAX_OBJECTS:
            raise CannotJudge("the call reaches too much state to copy")
        self._seen[id(value)] = value, value
        if (new := self._replacement(value, name)) is not value or isinstance(value, tuple):
            self._seen[id(value)], self._seen[id(new)] = (value, new), (new, new)
            return new
        if isinstance(value, self._torch.Generator):
            self._generator(value)
        elif isinstance(value, types.FunctionType):
            self._function(value, name)
        elif isinstance(
            value, (types.MethodType, types.BuiltinMethodType, staticmethod, classmethod)
        ):
            self.reach(getattr(value, "__func__", None), name)
            owner = getattr(value, "__self__", None)
            if (twin := self.reach(owner, name)) is not owner:
                return getattr(twin, value.__name__)
        elif isinstance(value, property):
            self.reach(value.fget, name)
        elif isinstance(value, type):
            self._class(value)
        elif isinstance(value, types.ModuleType):
            if self._is_users(vars(value).get("__file__") or ""):
                self._globals(vars(value), set(vars(value)))
        else:
            if isinstance(value, (dict, list, set, collections.deque)):
                self._container(value, name)
            self._instance(value, name)
        return value
