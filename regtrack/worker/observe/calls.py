"""Stand between a script and its own calls of torch.compile and torch.export."""

from __future__ import annotations

import contextlib
import copy
import functools
import importlib
import os
import sys
import threading
import types
from typing import Any, Callable, Iterator, NamedTuple

from .. import torch_hooks
from ..hooking import attach, unseen
from ..report import Report

_BACKENDS = ("eager", "aot_eager", "aot_eager_decomp_partition", "inductor")
_PACKAGES: dict[object, Any] = {}  # what each saved program was exported from


class Call(NamedTuple):
    """One call of a compiled or exported function, before it is made."""

    compiled: Callable[..., Any]
    original: Callable[..., Any]
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    kind: str  # compiled, exported or packaged
    compile_alike: Callable[[Any], Any] | None = None  # compiles another function the same way


class _Where(threading.local):
    """What this thread is in the middle of."""

    inside = False  # of a compiled call, or of an export
    in_eager = False  # of the same call without compiling


where = _Where()


@contextlib.contextmanager
def being(name: str) -> Iterator[None]:
    was = getattr(where, name)
    setattr(where, name, True)
    try:
        yield
    finally:
        setattr(where, name, was)


def _replace(replacement: Callable[[Any], Any], owner: Any, name: str) -> None:
    stock = getattr(owner, name)
    setattr(owner, name, functools.wraps(stock)(replacement(stock)))


def _hold_settings(settings: dict[str, Any]) -> None:
    """Set these, and keep the script from setting them back."""
    for path, value in settings.items():
        module, _, name = path.partition(".config.")
        config = importlib.import_module(f"torch.{module}.config")
        *outer, last = name.split(".")
        setattr(functools.reduce(getattr, outer, config), last, value)
        kind: Any = type(config)

        def put(
            owner: Any,
            key: str,
            new: Any,
            stock: Any = kind.__setattr__,
            held: Any = (config, name),
        ) -> None:
            if (owner, key) != held:
                stock(owner, key, new)

        kind.__setattr__ = put


def _file_key(file: Any) -> object:
    return os.fspath(file) if isinstance(file, (str, os.PathLike)) else "buffer"


def _overridden(own: dict[str, Any], override: dict[str, Any]) -> dict[str, Any]:
    """The options of one call of torch.compile.

    Its backend is lowered and never raised, since a script may compile its reference too.
    """
    options = {**own, **override}
    backend = own.get("backend", "inductor")
    if backend in _BACKENDS and override.get("backend") in _BACKENDS:
        options["backend"] = min(backend, override["backend"], key=_BACKENDS.index)
    if options.get("backend", "inductor") != "inductor" and {"backend", "mode"} & override.keys():
        options.pop("mode", None)
        options.pop("options", None)
    elif "mode" in override:
        options.pop("options", None)
    return options


class _NotExported:
    """Stands for a program when nothing is to be exported."""

    def __init__(self, model: Any) -> None:
        self.module = lambda **_: model
        self.run_decompositions = lambda *_, **__: self


class Interceptor:
    """Overrides how a script compiles, and hands each compiled call to `around`."""

    def __init__(self, torch: Any, override: dict[str, Any] | None, report: Report) -> None:
        self._torch = torch
        self._override = override or {}
        self._report = report if override is not None else None
        self._root = os.path.dirname(torch.__file__) + "/"
        self._tracing = getattr(getattr(torch, "compiler", None), "is_compiling", bool)
        self._uses: list[dict[str, Any]] = []
        self.around: Callable[[Call], Any] | None = None
        self.uncalled: dict[int, Callable[[], Call]] = {}  # programs that were only exported

    def install(self) -> None:
        _hold_settings(self._override.get("config", {}))
        replacements = {
            torch_hooks.COMPILE: self._compile,
            torch_hooks.OPTIMIZE: self._optimize,
            torch_hooks.EXPORT: self._export,
            torch_hooks.EXPORT_FOR_TRAINING: self._export,
            torch_hooks.ONNX_EXPORT: self._onnx_export,
            torch_hooks.SAVE: self._save,
            torch_hooks.LOAD: self._load,
            torch_hooks.AS_MODULE: self._module,
            torch_hooks.DECOMPOSE: self._decompose,
            torch_hooks.PACKAGE: self._package,
            torch_hooks.LOAD_PACKAGE: self._load_package,
        }
        for hook, replacement in replacements.items():
            attach(hook, functools.partial(_replace, replacement))

    def _internal(self) -> bool:
        """torch compiles for itself too, as in torch.cond."""
        caller = sys._getframe(2).f_code.co_filename
        return caller.startswith(self._root) and not caller.endswith("nn/modules/module.py")

    def _use(self, api: str, options: dict[str, Any]) -> None:
        shown = {
            k: v if isinstance(v, (str, bool, type(None))) else "own" for k, v in options.items()
        }
        use = {"api": api, **shown}
        if self._report and use not in self._uses:
            self._uses.append(use)
            self._report.share(uses=[use])

    def _watched(self, compiled: Any, original: Any, kind: str, alike: Any = None) -> Any:
        tracing = self._tracing
        around = self.around
        if around is None:
            return compiled

        @functools.wraps(compiled)
        @unseen
        def watched(*args: Any, **kwargs: Any) -> Any:
            if tracing() or where.inside:
                return compiled(*args, **kwargs)
            if where.in_eager:
                return original(*args, **kwargs)
            return around(Call(compiled, original, args, kwargs, kind, alike))

        vars(watched).update(_regtrack_original=original, _regtrack_compiled=compiled)
        return watched

    def _apply(self, stock: Any, model: Any, options: dict[str, Any]) -> Any:
        self._use("compile", options)
        if self._override.get("off") or where.in_eager:
            return model
        options = _overridden(options, self._override.get("compile", {}))
        inner = (
            vars(model).get("_regtrack_compiled") if isinstance(model, types.FunctionType) else None
        )
        compiled = stock(inner if inner is getattr(model, "__wrapped__", 0) else model, **options)
        alike = functools.partial(stock, **options)
        if isinstance(compiled, types.FunctionType):
            return self._watched(compiled, model, "compiled", alike)
        if "forward" in getattr(compiled, "__dict__", ()) and hasattr(compiled, "_orig_mod"):
            vars(compiled)["forward"] = self._watched(compiled.forward, model, "compiled", alike)
        return compiled

    def _compile(self, stock: Any) -> Any:
        self._stock = stock
        tracing = self._tracing

        @unseen
        def compile(model: Any = None, *more: Any, **options: Any) -> Any:
            if tracing() or more or where.inside or self._internal() or options.get("disable"):
                return stock(model, *more, **options)
            if model is None:
                return lambda later: self._apply(stock, later, options)
            return self._apply(stock, model, options)

        return compile

    def _optimize(self, stock: Any) -> Any:
        def optimize(*args: Any, **options: Any) -> Any:
            context = stock(*args, **options)
            unusual = options.keys() - {"backend", "nopython", "dynamic"}
            if self._internal() or where.inside or unusual:
                return context
            options["fullgraph"] = options.pop("nopython", False)
            options.update(zip(["backend"], args))
            return lambda model: self._apply(self._stock, model, options)

        return optimize

    def _save(self, stock: Any) -> Any:
        def save(ep: Any, f: Any, *more: Any, **options: Any) -> Any:
            _PACKAGES[_file_key(f)] = ep
            return None if isinstance(ep, _NotExported) else stock(ep, f, *more, **options)

        return save

    def _load(self, stock: Any) -> Any:
        def load(f: Any, *more: Any, **options: Any) -> Any:
            saved = _PACKAGES.get(_file_key(f))
            if isinstance(saved, _NotExported):
                return saved
            return self._heir(saved, stock(f, *more, **options))

        return load

    def _module(self, stock: Any) -> Any:
        self._as_module = stock

        def module(ep: Any, *args: Any, **options: Any) -> Any:
            made = stock(ep, *args, **options)
            return made if self._internal() else self._watch_module(ep, made)

        return module

    def _decompose(self, stock: Any) -> Any:
        return lambda ep, *args, **options: self._heir(ep, stock(ep, *args, **options))

    @staticmethod
    def _heir(old: Any, new: Any) -> Any:
        if hasattr(old, "_regtrack_model"):
            new._regtrack_model = old._regtrack_model
        return new

    def _export(self, stock: Any) -> Any:
        def export(mod: Any, args: Any = (), kwargs: Any = None, *more: Any, **options: Any) -> Any:
            if where.inside or self._internal():
                return stock(mod, args, kwargs, *more, **options)
            self._use("export", {k: v for k, v in options.items() if k == "strict"})
            if self._override.get("off"):
                with contextlib.suppress(RuntimeError, TypeError):
                    args, kwargs = copy.deepcopy((args, kwargs))
                mod(*args, **kwargs or {})
                return _NotExported(mod)
            with being("inside"):
                options.update(self._override.get("export", {}))
                ep = stock(mod, args, kwargs, *more, **options)
            # A program keeps the model as it was then, whatever the script does to it later.
            with contextlib.suppress(Exception):
                if self.around:
                    model = copy.deepcopy(mod)
                    ep._regtrack_model = model

                    def example() -> Call:
                        made = self._as_module(ep)
                        return Call(made, _sharing(model, made), args, kwargs or {}, "exported")

                    self.uncalled[id(model)] = example
            return ep

        return export

    def _onnx_export(self, stock: Any) -> Any:
        def export(model: Any, args: Any = (), *more: Any, **options: Any) -> Any:
            if not self._override.get("off"):
                return stock(model, args, *more, **options)
            if not isinstance(model, _NotExported):
                model(
                    *(args if isinstance(args, tuple) else (args,)), **options.get("kwargs") or {}
                )
            return None

        return export

    def _watch_module(self, ep: Any, made: Any) -> Any:
        model = getattr(ep, "_regtrack_model", None)
        tracing = self._tracing
        around = self.around
        if model is None or around is None:
            return made
        stock = type(made).__call__  # each has a class of its own, and an edit replaces this

        @unseen
        def call(module: Any, *args: Any, **kwargs: Any) -> Any:
            if tracing() or where.inside or where.in_eager:
                return stock(module, *args, **kwargs)
            self.uncalled.pop(id(model), None)
            compiled = functools.partial(stock, module)
            return around(Call(compiled, _sharing(model, module), args, kwargs, "exported"))

        type(made).__call__ = call
        return made

    @property
    def _skips_packaging(self) -> bool:
        return bool(self._override.get("off") or self._override.get("no_aoti"))

    def _package(self, stock: Any) -> Any:
        def package(exported_program: Any, *args: Any, **options: Any) -> Any:
            self._use("aoti", {})
            if self._skips_packaging:
                path = options.get("package_path") or "a.pt2"
            else:
                with being("inside"):
                    path = stock(exported_program, *args, **options)
            _PACKAGES[str(path)] = exported_program
            return path

        return package

    def _load_package(self, stock: Any) -> Any:
        def load_package(path: Any, *args: Any, **options: Any) -> Any:
            ep = _PACKAGES.get(str(path))
            if self._skips_packaging and ep:
                return ep.module()
            runner = stock(path, *args, **options)
            model = getattr(ep, "_regtrack_model", None)
            if model is not None:
                kind = type(runner)
                call = self._watched(functools.partial(kind.__call__, runner), model, "packaged")
                runner.__class__ = type("Watched", (kind,), {"__call__": staticmethod(call)})
            return runner

        return load_package


def _sharing(model: Any, exported: Any) -> Any:
    """The model, with the very parameters and buffers that the exported module has now."""
    state = dict(exported.named_parameters(remove_duplicate=False))
    state.update(exported.named_buffers(remove_duplicate=False))
    for prefix, part in model.named_modules(remove_duplicate=False):
        for table in (part._parameters, part._buffers):
            for name in table:
                table[name] = state.get(f"{prefix}.{name}".lstrip("."), table[name])
    return model
