"""`regtrack fixes make`: a fix from a diff."""

import ast
import pprint
import re
from pathlib import Path
from typing import Any

from fixes._edits import checksum, meaningful
from fixes._lines import text_hash
from regtrack.support.errors import InputError
from regtrack.support.outputs import Written
from regtrack.support.text import one_line
from regtrack.tracker.bench.bench import Bench
from regtrack.tracker.builds.diffs import Diff
from regtrack.tracker.builds.overlay import discard
from regtrack.tracker.catalog.template import create_file
from regtrack.tracker.fixes.lines import replacements
from regtrack.tracker.grafting.modules import Place, Tree, Unit, module_name
from regtrack.tracker.grafting.transplant import Donor, Transplant
from regtrack.tracker.model.build import Build

_USE_AS_PATCH = "Use it with --patch instead."
_FIX = """{summary!r}

# Written by `regtrack fixes make`. The text below is PyTorch's, under its licence.

import fixes

EDITS = {edits}
# The same as lines to replace, for a short `regtrack fixes export`. Delete it if you edit this fix.
LINES = {lines}


def plan():
    return fixes.edit_patches(EDITS)
"""


def _changed_places(diff: Diff, old: Tree, new: Tree) -> set[Place]:
    """The functions and assignments that the diff changes."""
    changed = set()
    for file in diff.paths:
        for key in {*old.module(file).units, *new.module(file).units}:
            place = Place(file, key)
            before = old.unit(place)
            after = new.unit(place)
            if before and after and before.kind == "class":  # its members are places of their own
                if _class_head(before) != _class_head(after):
                    cause = f"{diff.name} changes what the class {place.name} is made from."
                    raise InputError(cause, _USE_AS_PATCH)
            elif after is None:
                if before and before.kind != "import":
                    changed.add(place)
            elif before is None or before.text != after.text:
                changed.add(place)
    return changed


def _class_head(unit: Unit) -> list[str]:
    return [*map(ast.unparse, getattr(unit.node, "bases", ())), *unit.decorators]


def _edit(
    place: Place, was: Unit | None, now: Unit | None, graft: dict[str, Any]
) -> dict[str, Any]:
    """One entry of a fix's EDITS, as `fixes._edits` reads it."""
    old_lines = meaningful(was.text if was else "")
    new_lines = meaningful(now.text if now else "")
    replaced = was if was and was.kind != "import" else None
    return {
        **{key: graft[key] for key in ("module", "owner", "name", "swap")},
        "file": place.file,
        "was": checksum(replaced.text) if replaced else None,
        "adds": [line for line in new_lines if replaced and line not in old_lines],
        "removes": [line for line in old_lines if line not in new_lines],
        "text": graft["text"].split("\n") if graft["text"] else [],
    }


def _lines(transplant: Transplant) -> list[object]:
    """The fix as `fixes._lines` reads it. Empty unless it only changes lines within functions."""
    found: list[object] = []
    for place, was, now in transplant.pairs():
        pieces = replacements(was, now) if was and now else None
        if not (was and pieces):
            return []
        found.append((module_name(place.file), place.last, text_hash(was.text), pieces))
    return found


def _source(diff: Diff, build: Build, laid: Build) -> str:
    """The fix's file. `laid` is the build with the diff over it."""
    old = Tree(build.torch_folder.parent)
    new = Tree(laid.torch_folder.parent)
    changed = _changed_places(diff, old, new)
    transplant = Transplant(Donor(new, old, {}), changed)
    added = [now for _, was, now in transplant.pairs() if now and not was]
    registers = any("regist" in "".join(unit.decorators) for unit in added)
    if transplant.acts_on_import or registers or not changed:
        cause = (
            f"{diff.name} changes only what importing torch does, or that too,"
            " and a fix comes too late for it."
        )
        raise InputError(cause, _USE_AS_PATCH)
    pairs = [
        (place, was, now)
        for place, was, now in transplant.pairs()
        if (unit := now or was) and "__future__" not in unit.text[:20]
    ]
    edits = [_edit(*pair, graft) for pair, graft in zip(pairs, transplant.grafts(), strict=True)]
    return _FIX.format(
        summary=f"{one_line(diff.name)}, as it applies to torch {build.version}.",
        edits=pprint.pformat(edits, width=200, sort_dicts=False),
        lines=pprint.pformat(_lines(transplant), width=200),
    )


def make(
    bench: Bench, patch: str, torch: str | None, name: str | None, output: str | None
) -> Written:
    """Without `torch`, it takes the first cached build that the diff applies to."""
    diff = bench.patches.named(patch)
    path = Path(output) if output else _default_path(bench, name or diff.name)
    cached = bench.provider.cache.builds()[::-1]
    cached.sort(key=lambda build: build.version not in diff.name)
    candidates = [bench.finder.one(torch)] if torch or not cached else cached
    for candidate in candidates:
        with bench.provider.use(candidate) as build:
            try:
                laid = diff.lay_over(build, bench.settings.home)
            except InputError:
                if len(candidates) == 1:
                    raise
                continue
            try:
                create_file(path, _source(diff, build, laid))
            finally:
                discard(laid)
        return Written(str(path))
    cause = f"{diff.name} applies to no cached build."
    raise InputError(cause, "Give --torch the build that it was made for.")


def _default_path(bench: Bench, name: str) -> Path:
    name = name.removesuffix(".diff").removeprefix("repro_")
    module = re.sub(r"\W+", "_", name, flags=re.A).strip("_").lower() or "fix"
    return next(iter(bench.settings.fixes), Path()) / f"{module}.py"
