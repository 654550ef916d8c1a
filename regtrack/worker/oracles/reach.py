"""All that a call can reach: its arguments, closures, globals, and what those lead to."""

from __future__ import annotations

import collections
import contextlib
import functools
import io
import logging
import random
import sys
import types
from typing import Any, Callable, Iterator

from ..hooking import lookup
from ..observe.calls import Call
from ..protocol import GRADIENT
from ..torch_hooks import IS_TRANSFORMED
from .snapshots import flatten, key_name

_MAX_OBJECTS = 300_000
_ATOMS = (type(None), bool, int, float, complex, str, bytes, types.CodeType, logging.Logger)
_STATEFUL = ("torch.nn", "torch.optim", "torch.distributions", "torch.amp", "torch.ao")
_ABSENT = object()


class CannotJudge(BaseException):
    """Not an Exception, so that no handler of the script's takes it."""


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


def is_opaque(value: Any) -> bool:
    """Whether it has state that no walk can see into: a file, an array, an iterator."""
    kind = type(value)
    return (
        isinstance(value, (io.IOBase, random.Random, bytearray))
        or str(kind.__module__).startswith("numpy.random")
        or kind.__name__ in ("ndarray", "dtype")
        or (hasattr(kind, "__next__") and not hasattr(value, "__dict__"))
    )


Entries = Callable[[], "dict[str, Any]"]  # what a container, a cell or a namespace holds now


class Reach(contextlib.ExitStack):
    """A walk from a call. It names every tensor, the same way in each run of that call.

    By itself it changes nothing. A subclass may put stand-ins in place of what it meets, and
    leaving the context gives every container its old contents back.
    """

    def __init__(
        self, torch: Any, is_users: Callable[[str], bool], *, follows_mocks: bool = False
    ) -> None:
        super().__init__()
        self._torch = torch
        self._is_users = is_users
        self._seen: dict[int, tuple[Any, Any]] = {}
        self._holders: list[tuple[Entries, dict[str, Any]]] = []
        self._namespaces: dict[int, set[str]] = {}
        self.tensors: dict[str, Any] = {}  # as the call gets them
        self.generators: list[Any] = []
        self.mocks: list[Any] = []  # these are not walked into, unless `follows_mocks`
        self._follows_mocks = follows_mocks
        self._leaves: set[str] = set()
        self.names: set[str] = set()  # that the user's code mentions, and classes of modules

    def stand_in(self, value: Any, name: str) -> Any:
        """What the call gets in place of a tensor, an iterator, a file or the like."""
        return value

    def take(self, call: Call) -> Call:
        """Walk from a call. Returns it with any stand-ins."""
        args = tuple(self.reach(value, f"argument {n}") for n, value in enumerate(call.args))
        kwargs = {key: self.reach(value, key) for key, value in call.kwargs.items()}
        return call._replace(original=self.reach(call.original, "self"), args=args, kwargs=kwargs)

    def state(self) -> dict[str, Any]:
        """Each tensor that was reached, and its gradient, as they are now."""
        found = {}
        for name, tensor in self.tensors.items():
            found[f"{name} after the call"] = tensor
            if name in self._leaves:
                found[f"{GRADIENT} {name}"] = tensor.grad
        return found

    def stored(self, *, new: bool = True) -> dict[str, Any]:
        """The tensors in what the call put into lists, dictionaries, attributes and globals.

        Without `new`, those that it left where they were instead.
        """
        found = {}
        for number, (entries, before) in enumerate(self._holders):
            for name, value in entries().items():
                if (value is not before.get(name, _ABSENT)) == new and (
                    new or isinstance(value, self._torch.Tensor)
                ):
                    for path, item in flatten(self._torch, value, f"{name} #{number}"):
                        if isinstance(item, self._torch.Tensor):
                            found[path] = item
        return found

    def _hold(self, entries: Entries) -> None:
        self._holders.append((entries, entries()))

    def _tensor(self, tensor: Any, name: str) -> Any:
        kind = type(tensor).__name__
        if kind.startswith(("Uninit", "Fake")) or lookup(IS_TRANSFORMED)(tensor):
            raise CannotJudge(f"{name} has no values of its own ({kind})")
        unique = f"{name} #{len(self.tensors)}"
        given = self.stand_in(tensor, unique)
        self.tensors[unique] = given
        if tensor.is_leaf and tensor.requires_grad and not tensor._backward_hooks:
            self._leaves.add(unique)
        return given

    def _container(self, holder: Any, name: str, dotted: bool = False) -> None:
        def path(key: Any, position: int) -> str:
            if isinstance(key, str) and key in ("_parameters", "_buffers", "_modules"):
                return name
            if isinstance(key, str) and (dotted or key.isidentifier() or key.isdigit()):
                return f"{name}.{key}"
            return f"{name}[{key_name(key, position)}]"

        if isinstance(holder, dict):
            items: list[Any] = list(holder.items())
            new = [
                (self.reach(k, name), self.reach(v, path(k, n))) for n, (k, v) in enumerate(items)
            ]
        else:
            items = list(holder)
            new = [self.reach(item, f"{name}[{n}]") for n, item in enumerate(items)]
        self.callback(_refill, holder, items)
        _refill(holder, new)
        if isinstance(holder, dict):
            self._hold(lambda: {path(k, n): v for n, (k, v) in enumerate(list(holder.items()))})
        elif not isinstance(holder, set):  # which has no order to name its members by
            self._hold(lambda: {f"{name}[{n}]": item for n, item in enumerate(holder)})

    def _attribute(self, owner: Any, key: str, name: str, put: Any = setattr) -> None:
        def now() -> Any:
            with contextlib.suppress(AttributeError, KeyError, ValueError):  # an empty slot or cell
                return vars(owner)[key] if isinstance(owner, type) else getattr(owner, key)
            return _ABSENT

        def restore() -> None:
            if now() is not value:
                put(owner, key, value)

        if (value := now()) is _ABSENT:
            return
        self.callback(restore)
        if (new := self.reach(value, name)) is not value:
            put(owner, key, new)
        self._hold(lambda: {name: now()})

    def _globals(self, namespace: dict[str, Any], names: set[str]) -> None:
        if id(namespace) not in self._namespaces:
            self.callback(_refill, namespace, list(namespace.items()))
        done = self._namespaces.setdefault(id(namespace), set())
        fresh = sorted(name for name in names - done if not name.startswith("__"))
        done.update(fresh)
        for name in fresh:
            if (
                name in namespace
                and (new := self.reach(namespace[name], name)) is not namespace[name]
            ):
                namespace[name] = new
        self._hold(lambda: {name: namespace[name] for name in fresh if name in namespace})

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
        kind = type(value)
        torch = self._torch
        module = str(kind.__module__)
        if isinstance(value, torch.nn.Module):
            self.names.add(kind.__name__)
            if isinstance(value, torch.jit.ScriptModule) and [*value.buffers()] and value.training:
                raise CannotJudge("a TorchScript module keeps its state where it cannot be copied")
        elif (
            any(base.__module__ == "unittest.mock" for base in kind.__mro__)
            and not self._follows_mocks
        ):
            self.mocks.append(value)
            return
        elif module.startswith(
            ("torch.", "triton.", "_regtrack_worker", "threading", "unittest", "logging")
        ) and not module.startswith((*_STATEFUL, "unittest.mock")):
            return
        self.reach(kind, "")
        with contextlib.suppress(AttributeError):
            if isinstance(attributes := object.__getattribute__(value, "__dict__"), dict):
                self._container(attributes, name, dotted=True)
        for base in kind.__mro__:
            for slot in (s for s in vars(base).get("__slots__", ()) if not s.startswith("__")):
                self._attribute(value, slot, f"{name}.{slot}", object.__setattr__)

    def _replacement(self, value: Any, name: str) -> Any:
        """For what is not changed in place: the value, or its stand-in. Otherwise _ABSENT."""
        kind = type(value)
        if isinstance(value, self._torch.Tensor):
            return self._tensor(value, name)
        if isinstance(value, tuple):
            items = [self.reach(item, f"{name}[{n}]") for n, item in enumerate(value)]
            if [*map(id, items)] == [*map(id, value)]:
                return value
            return tuple.__new__(kind, items) if hasattr(kind, "_fields") else kind(items)
        if isinstance(value, functools.partial):
            parts = value.func, value.args, value.keywords
            new = self.reach(parts, name)
            function, args, keywords = new
            return value if new is parts else functools.partial(function, *args, **keywords)
        return self.stand_in(value, name) if is_opaque(value) else _ABSENT

    def reach(self, value: Any, name: str) -> Any:
        """Take in a value and all that it leads to. Returns what the call gets in its place."""
        if isinstance(value, _ATOMS):
            return value
        if id(value) in self._seen:
            return self._seen[id(value)][1]
        if len(self._seen) > _MAX_OBJECTS:
            raise CannotJudge("the call reaches too much state to copy")
        self._seen[id(value)] = value, value
        if (new := self._replacement(value, name)) is not _ABSENT:
            self._seen[id(value)] = value, new
            self._seen[id(new)] = new, new
            return new
        if isinstance(value, self._torch.Generator):
            self.generators.append(value)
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
