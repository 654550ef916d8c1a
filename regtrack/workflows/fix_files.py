"""Writing fixes: one made from a diff, and several as one file that needs only torch."""

import ast
import pprint
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from fixes._edits import checksum, meaningful
from regtrack.builds.diffs import Diff
from regtrack.builds.overlay import discard
from regtrack.catalog.template import create_file
from regtrack.model.build import Build
from regtrack.model.request import FixFile
from regtrack.support import resources
from regtrack.support.errors import InputError
from regtrack.support.outputs import Output
from regtrack.support.text import one_line, read_text
from regtrack.transplant.modules import Place, Tree
from regtrack.transplant.transplant import Donor, Transplant
from regtrack.trials.finder import Finder

_FIX = """{summary!r}

# Written by `regtrack fixes make`. The text below is PyTorch's, under its licence.

import fixes

EDITS = {edits}


def plan():
    return fixes.edit_patches(EDITS)
"""
_CORE = ("_patch", "_caches", "_grafts", "_edits", "_registry")
_EXPORT = '''"""Runtime patches for torch, written by `regtrack fixes export`. It needs only torch.

    import {module}
    {module}.apply()  # before compiling; returns each fix's name, status and reason

Or run a script with them: python {module}.py SCRIPT [ARG...]
"""

from __future__ import annotations

{core}

_SOURCES = {sources}
BUNDLED = tuple(_SOURCES)
_files = {{name: name for name in _SOURCES}}
sys.modules["_exported_fixes"] = sys.modules[__name__]


def revision(name):
    return _SOURCES[name][0]


def _load(name):
    module = types.ModuleType(f"_exported_fixes_{{name}}")
    sys.modules[module.__name__] = module
    code = compile("\\n".join(_SOURCES[name][1]), f"<fix {{name}}>", "exec", dont_inherit=True)
    exec(code, vars(module))
    return module


if __name__ == "__main__":
    import runpy

    for result in apply():
        print(f"{{result.name}}: {{result.status}} ({{result.reason}})", file=sys.stderr)
    if sys.argv[1:]:
        del sys.argv[0]
        sys.path[0] = os.path.dirname(os.path.abspath(sys.argv[0]))
        runpy.run_path(sys.argv[0], run_name="__main__")
'''


def _edits(diff: Diff, build: Build, laid: Build) -> list[dict[str, Any]]:
    old, new = Tree(build.torch_folder.parent), Tree(laid.torch_folder.parent)
    places = [
        Place(file, key)
        for file in diff.paths
        for key in {*old.module(file).units, *new.module(file).units}
    ]
    changed = set()
    for place in places:
        before, after = old.unit(place), new.unit(place)
        if before and after and before.kind == "class":  # its members are places of their own
            heads = (
                [*map(ast.unparse, getattr(u.node, "bases", ())), *u.decorators]
                for u in (before, after)
            )
            if next(heads) != next(heads):
                raise InputError(
                    f"{diff.name} changes what the class {place.name} is made from.",
                    "Use it with --patch instead.",
                )
        elif (before and before.text) != (after and after.text) and (
            after or (before and before.kind != "import")
        ):
            changed.add(place)
    transplant = Transplant(Donor(new, old, {}), changed)
    registers = any(
        u and not was and "regist" in "".join(u.decorators) for _, was, u in transplant.pairs()
    )
    if transplant.acts_on_import or registers or not changed:
        cause = (
            f"{diff.name} changes only what importing torch does, or that too,"
            " and a fix comes too late for it."
        )
        raise InputError(cause, "Use it with --patch instead.")
    units = [
        (place, was, now)
        for place, was, now in transplant.pairs()
        if "__future__" not in getattr(now or was, "text", "__future__")[:20]
    ]
    edits = []
    for (place, was, now), graft in zip(units, transplant.grafts(), strict=True):
        lines = [meaningful(unit.text if unit else "") for unit in (was, now)]
        replaces = was is not None and was.kind != "import"
        edits.append(
            {key: graft[key] for key in ("module", "owner", "name", "swap")}
            | {
                "file": place.file,
                "was": checksum(was.text) if was and replaces else None,
                "adds": [line for line in lines[1] if line not in lines[0]] * replaces,
                "removes": [line for line in lines[0] if line not in lines[1]],
                "text": graft["text"].split("\n") if graft["text"] else [],
            }
        )
    return edits


def make_fix(
    finder: Finder, diff: Diff, torch: str | None, name: str | None, output: Path | None
) -> Path:
    settings = finder.resolver.settings
    name = (
        re.sub(
            r"\W+",
            "_",
            name
            or (output.stem if output else diff.name.removesuffix(".diff").removeprefix("repro_")),
            flags=re.A,
        )
        .strip("_")
        .lower()
    )
    path = output or next(iter(settings.fixes), Path()) / f"{name or 'fix'}.py"
    cached = sorted(finder.provider.cache.builds(), key=lambda b: b.version in diff.name)[::-1]
    candidates = [finder.one(torch)] if torch or not cached else cached
    for candidate in candidates:
        with finder.provider.use(candidate) as build:
            laid = None
            with suppress(*[InputError] * (len(candidates) > 1)):
                laid = diff.lay_over(build, settings.home)
            if laid:
                try:
                    edits = _edits(diff, build, laid)
                finally:
                    discard(laid)
                summary = f"{one_line(diff.name)}, as it applies to torch {build.version}."
                create_file(
                    path,
                    _FIX.format(
                        summary=summary, edits=pprint.pformat(edits, width=200, sort_dicts=False)
                    ),
                )
                return path
    raise InputError(
        f"{diff.name} applies to no cached build.", "Give --torch the build that it was made for."
    )


def _standalone(source: str) -> list[str]:
    """A fix, importing from the exported file what it did from the package."""
    source = re.sub(
        r"(?m)^( *)from (?:fixes(?:\.\w+)?|\.\w*) import", r"\1from _exported_fixes import", source
    )
    return re.sub(
        r"(?m)^( *import (?:[\w.]+, *)*)fixes\b(?![. ]\w)", r"\1_exported_fixes as fixes", source
    ).split("\n")


def export_fixes(chosen: Sequence[FixFile], place: Output) -> Path:
    output = place.path
    if output.suffix != ".py" or not output.stem.isidentifier():
        raise InputError(
            f"{output.name} could not be imported.", "Give a name such as torch_fixes.py."
        )
    parts = (read_text(resources.FIXES / f"{name}.py") for name in _CORE)
    core = "\n\n".join(
        re.sub(r"(?m)^from (\.\w+|__future__) import .*\n", "", part) for part in parts
    )
    sources = {
        fix.name: (
            fix.revision,
            _standalone(read_text(Path(fix.path or resources.FIXES / f"{fix.name}.py"))),
        )
        for fix in chosen
    }
    place.write(
        _EXPORT.format(
            module=output.stem,
            core=core,
            sources=pprint.pformat(sources, width=200, sort_dicts=False),
        ),
    )
    return output
