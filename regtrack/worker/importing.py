"""Run a callback when a module has been imported, without importing it sooner than the script."""

from __future__ import annotations

import functools
import importlib.util
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any, Callable

_waiting: dict[str, list[Callable[[Any], None]]] = {}
Around = Callable[[Callable[[], Any]], Any]  # it is given some work, and must do it
_around: list[Around] = []


class _Loader:
    """A module's own loader, with callbacks for when it has run."""

    def __init__(self, finder: _Finder, loader: Any) -> None:
        self._finder = finder
        self._loader = loader

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: Any) -> None:
        module.__loader__ = module.__spec__.loader = self._loader
        if _around:
            _around[0](functools.partial(self._loader.exec_module, module))
        else:
            self._loader.exec_module(module)
        if not self._finder.done:
            self._finder.done = True
            self._finder.callback(module)


class _Finder:
    """Sits first on the import path, and wraps the loader of each awaited module."""

    def __init__(self, name: str, callback: Callable[[Any], None]) -> None:
        self.name = name
        self.callback = callback
        self.done = False
        self._searching = False

    def find_spec(
        self, name: str, path: object = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name != self.name or self.done or self._searching:
            return None
        self._searching = True
        try:
            spec: Any = importlib.util.find_spec(name)
        finally:
            self._searching = False
        if spec is None or spec.loader is None:
            return None
        spec.loader = _Loader(self, spec.loader)
        return spec  # type: ignore[no-any-return]


def around_awaited_imports(around: Around) -> None:
    """Each module that has a callback is run through `around`, with all that it imports."""
    _around[:] = [around]


def when_imported(name: str, callback: Callable[[Any], None]) -> None:
    """Callbacks on one module run in the order in which they were given."""

    def run_all(module: Any) -> None:
        for each in _waiting.pop(name):
            each(module)

    if name in _waiting:
        _waiting[name].append(callback)
    elif name in sys.modules:
        callback(sys.modules[name])
    else:
        _waiting[name] = [callback]
        sys.meta_path.insert(0, _Finder(name, run_all))
