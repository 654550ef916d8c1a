"""Stand between a script and its own calls of torch.compile and torch.export."""

from __future__ import annotations

import contextlib
import copy
import functools
import os
import sys
import threading
import types
from typing import Any, Callable, Iterator, NamedTuple

from .hooks import unseen, when_imported

_PACKAGES: dict[object, Any] = {}  # what each saved program was exported from


class Call(NamedTuple):
    compiled: Callable[..., Any]
    original: Callable[..., Any]
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    kind: str  # compiled, exported or packaged


class _Where(threading.local):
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


class _NotExported:
    """Stands for a program when nothing is to be exported."""

    def __init__(self, model: Any) -> None:
        self.module = lambda **_: model
        self.run_decompositions = lambda *_, **__: self


class Interceptor:
    def __init__(self, torch: Any, override: dict[str, Any]) -> None:
        self._torch, self._override = torch, override
        self._root = os.path.dirname(torch.__file__) + "/"
        self._tracing = getattr(getattr(torch, "compiler", None), "is_compiling", bool)
        self.uses: list[dict[str, Any]] = []
        self.around: Callable[[Call], Any] | None = None
        self.uncalled: dict[int, Callable[[], Call]] = {}  # programs that were only exported

    def install(self) -> None:
        if hasattr(self._torch, "compile"):
            self._torch.compile = self._compile(self._torch.compile)
            when_imported("torch._dynamo", self._on_dynamo)
            when_imported("torch.export", self._on_export)
            when_imported("torch._inductor", self._on_inductor)

    def _internal(self) -> bool:
        """torch compiles for itself too, as in torch.cond."""
        caller = sys._getframe(2).f_code.co_filename
        return caller.startswith(self._root) and not caller.endswith("nn/modules/module.py")

    def _use(self, api: str, options: dict[str, Any]) -> None:
        shown = {
            k: v if isinstance(v, (str, bool, type(None))) else "own" for k, v in options.items()
        }
        if {"api": api, **shown} not in self.uses:
            self.uses.append({"api": api, **shown})

    def _watched(self, compiled: Any, original: Any, kind: str) -> Any:
        tracing, around = self._tracing, self.around
        if around is None:
            return compiled

        @functools.wraps(compiled)
        @unseen
        def watched(*args: Any, **kwargs: Any) -> Any:
            if tracing() or where.inside:
                return compiled(*args, **kwargs)
            if where.in_eager:
                return original(*args, **kwargs)
            return around(Call(compiled, original, args, kwargs, kind))

        vars(watched).update(_regtrack_original=original, _regtrack_compiled=compiled)
        return watched

    def _apply(self, stock: Any, model: Any, options: dict[str, Any]) -> Any:
        self._use("compile", options)
        if self._override.get("off") or where.in_eager:
            return model
        options = {**options, **self._override.get("compile", {})}
        if options.get("backend", "inductor") != "inductor" and "backend" in self._override.get(
            "compile", {}
        ):
            options = {k: v for k, v in options.items() if k not in ("mode", "options")}
        elif "mode" in self._override.get("compile", {}):
            options.pop("options", None)
        inner = (
            vars(model).get("_regtrack_compiled") if isinstance(model, types.FunctionType) else None
        )
        compiled = stock(inner if inner is getattr(model, "__wrapped__", 0) else model, **options)
        if isinstance(compiled, types.FunctionType):
            return self._watched(compiled, model, "compiled")
        if "forward" in getattr(compiled, "__dict__", ()) and hasattr(compiled, "_orig_mod"):
            vars(compiled)["forward"] = self._watched(compiled.forward, model, "compiled")
        return compiled

    def _compile(self, stock: Any) -> Any:
        self._stock, tracing = stock, self._tracing

        @functools.wraps(stock)
        @unseen
        def compile(model: Any = None, **options: Any) -> Any:
            if tracing() or where.inside or self._internal() or options.get("disable"):
                return stock(model, **options)
            if model is None:
                return lambda later: self._apply(stock, later, options)
            return self._apply(stock, model, options)

        return compile

    def _on_dynamo(self, module: Any) -> None:
        stock = getattr(module, "optimize", None)

        def optimize(*args: Any, **options: Any) -> Any:
            context = stock(*args, **options)  # type: ignore[misc]
            if (
                self._internal()
                or where.inside
                or options.keys() - {"backend", "nopython", "dynamic"}
            ):
                return context
            options["fullgraph"] = options.pop("nopython", False)
            options.update(zip(["backend"], args))
            return lambda model: self._apply(self._stock, model, options)

        if stock:
            module.optimize = functools.wraps(stock)(optimize)

    def _on_export(self, module: Any) -> None:
        if not hasattr(module, "ExportedProgram"):
            return
        for name in ("export", "export_for_training"):
            if hasattr(module, name):
                setattr(module, name, self._export(getattr(module, name)))
        save, load, program = module.save, module.load, module.ExportedProgram
        as_module, decompose = program.module, program.run_decompositions

        def key(file: Any) -> object:
            return os.fspath(file) if isinstance(file, (str, os.PathLike)) else "buffer"

        def saving(ep: Any, f: Any, **options: Any) -> Any:
            _PACKAGES[key(f)] = ep
            return None if isinstance(ep, _NotExported) else save(ep, f, **options)

        def loading(f: Any, **options: Any) -> Any:
            saved = _PACKAGES.get(key(f))
            return (
                saved if isinstance(saved, _NotExported) else self._heir(saved, load(f, **options))
            )

        def as_watched(ep: Any, *args: Any, **options: Any) -> Any:
            made = as_module(ep, *args, **options)
            return made if self._internal() else self._watch_module(ep, made)

        module.save, module.load, program.module = saving, loading, as_watched
        program.run_decompositions = lambda ep, *a, **k: self._heir(ep, decompose(ep, *a, **k))
        self._as_module = as_module

    @staticmethod
    def _heir(old: Any, new: Any) -> Any:
        if hasattr(old, "_regtrack_model"):
            new._regtrack_model = old._regtrack_model
        return new

    def _export(self, stock: Any) -> Any:
        @functools.wraps(stock)
        def export(mod: Any, args: Any = (), kwargs: Any = None, **options: Any) -> Any:
            if where.inside or self._internal():
                return stock(mod, args, kwargs, **options)
            self._use("export", {k: v for k, v in options.items() if k == "strict"})
            if self._override.get("off"):
                with contextlib.suppress(RuntimeError, TypeError):
                    args, kwargs = copy.deepcopy((args, kwargs))
                mod(*args, **kwargs or {})
                return _NotExported(mod)
            with being("inside"):
                ep = stock(mod, args, kwargs, **{**options, **self._override.get("export", {})})
            # A program keeps the model as it was then, whatever the script does to it later.
            with contextlib.suppress(Exception):
                if self.around:
                    model = ep._regtrack_model = copy.deepcopy(mod)

                    def example() -> Call:
                        made = self._as_module(ep)
                        return Call(made, _sharing(model, made), args, kwargs or {}, "exported")

                    self.uncalled[id(model)] = example
            return ep

        return export

    def _watch_module(self, ep: Any, made: Any) -> Any:
        model, tracing, around = getattr(ep, "_regtrack_model", None), self._tracing, self.around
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

    def _on_inductor(self, module: Any) -> None:
        if not hasattr(module, "aoti_load_package"):
            return
        package, load = module.aoti_compile_and_package, module.aoti_load_package
        skipped = self._override.get("off") or self._override.get("no_aoti")

        def packaging(ep: Any, *args: Any, **options: Any) -> Any:
            self._use("aoti", {})
            with being("inside"):
                path = (
                    options.get("package_path") or "a.pt2"
                    if skipped
                    else package(ep, *args, **options)
                )
            _PACKAGES[str(path)] = ep
            return path

        def loading(path: Any, *args: Any, **options: Any) -> Any:
            ep = _PACKAGES.get(str(path))
            if skipped and ep:
                return ep.module()
            runner, model = load(path, *args, **options), getattr(ep, "_regtrack_model", None)
            if model is not None:
                call = self._watched(
                    functools.partial(type(runner).__call__, runner), model, "packaged"
                )
                runner.__class__ = type(
                    "Watched", (type(runner),), {"__call__": staticmethod(call)}
                )
            return runner

        module.aoti_compile_and_package, module.aoti_load_package = packaging, loading


def _sharing(model: Any, exported: Any) -> Any:
    """The model, with the very parameters and buffers that the exported module has now."""
    state = dict(exported.named_parameters(remove_duplicate=False))
    state.update(exported.named_buffers(remove_duplicate=False))
    for prefix, part in model.named_modules(remove_duplicate=False):
        for table in (part._parameters, part._buffers):
            for name in table:
                table[name] = state.get(f"{prefix}.{name}".lstrip("."), table[name])
    return model
