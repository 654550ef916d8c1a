"""Which of torch's functions a program runs on a build, kept so that a later patch can skip it."""

import re
from contextlib import suppress
from pathlib import Path

import msgspec

from regtrack.model.build import Build
from regtrack.model.observation import Call
from regtrack.model.request import Request
from regtrack.support.files import digest, write_whole
from regtrack.transplant.modules import Place, Unit
from regtrack.transplant.transplant import Transplant

_Functions = dict[str, dict[int, str]]  # names, by file and first line
# Dynamo may trace any other function in place of calling it, and no profile would show that.
_NEVER_TRACED = re.compile(
    r"torch/(_dynamo/(?!polyfills)|_inductor/|_subclasses/|_?export/|fx/|_meta_reg|_decomp/|_refs/"
    r"|_prims|_functorch/(_?aot_|partitioners)|utils/_sympy/)"
)


def _acts_only_when_called(place: Place, old: Unit | None, new: Unit | None) -> bool:
    if not new or not _NEVER_TRACED.match(place.file):
        return False
    if old:
        return old.kind == "function" and old.decorators == new.decorators
    overrides_unseen = new.owner and (new.kind != "function" or place.last.startswith("__"))
    return not (new.registers or overrides_unseen)


def only_when_called(transplant: Transplant) -> bool:
    """Whether it can change a run only in place of a function that the run would call."""
    return not transplant.acts_on_import and all(
        _acts_only_when_called(*each) for each in transplant.pairs()
    )


class Reach:
    """The stored lists of the functions that each healthy program runs on one build."""

    def __init__(self, build: Build) -> None:
        self._build = build

    def _path(self, request: Request) -> Path:
        patterns = request.instruments and request.instruments.patterns
        key = digest(
            self._build.key, request.repro.source, request.variant.key, request.device, patterns
        )
        return Path(self._build.folder) / "shared" / "reach" / key

    def known(self, request: Request) -> bool:
        return self._path(request).exists()

    def keep(self, request: Request, calls: list[Call]) -> None:
        """`calls` are of a run that passed, and ran none but the build's own code."""
        functions: _Functions = {}
        for call in calls:
            functions.setdefault(call.file, {})[call.line] = call.name
        write_whole(self._path(request), msgspec.msgpack.encode(functions))

    def misses(self, request: Request, transplant: Transplant) -> bool:
        """Whether it is known to pass without calling anything that the transplant replaces."""
        with suppress(OSError, msgspec.DecodeError):
            ran = msgspec.msgpack.decode(self._path(request).read_bytes(), type=_Functions)
            return not any(
                any(old.first <= line <= old.last for line in ran.get(place.file, ()))
                if old
                # A new method may override any other of its name.
                else new and new.owner and any(place.last in f.values() for f in ran.values())
                for place, old, new in transplant.pairs()
            )
        return False
