"""The repros that have names: the user's folders, then the bundled ones."""

import os
from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path

from regtrack.support import resources
from regtrack.support.errors import InputError, did_you_mean
from regtrack.tracker.catalog.repro import load_repro
from regtrack.tracker.model.repro import Repro


class Catalog:
    """The repros in some folders, by name."""

    def __init__(self, folders: Sequence[Path]) -> None:
        self.folders = (*folders, resources.REPROS)

    @cached_property
    def paths(self) -> dict[str, Path]:
        """Files by name. An earlier folder hides the same name in a later one."""
        found: dict[str, Path] = {}
        for folder in self.folders:
            if not folder.is_dir():
                tip = "Create it, or correct the `repros` setting."
                raise InputError(f"The repro folder {folder} does not exist.", tip)
            for path in folder.iterdir():
                if path.suffix.lower() == ".py" and not path.name.startswith((".", "_")):
                    found.setdefault(path.stem, path)
        return dict(sorted(found.items()))

    def refresh(self) -> None:
        """List the folders anew, after a file was added to one."""
        vars(self).pop("paths", None)

    def all(self, on_problem: Callable[[InputError], None]) -> list[Repro]:
        repros = []
        for path in self.paths.values():
            try:
                repros.append(load_repro(path, listed=True))
            except InputError as problem:
                on_problem(problem)
        return repros

    def find(self, text: str) -> Repro:
        """The repro that a name, a path or FILE.py::Class::test stands for."""
        name, _, test = text.partition("::")
        path = Path(os.path.expanduser(name))
        if name not in self.paths and os.path.isfile(path):
            known = self.paths.get(path.stem)
            return load_repro(path, test, listed=bool(known and known.resolve() == path.resolve()))
        folded = {key.casefold(): value for key, value in self.paths.items()}
        if known := self.paths.get(name) or folded.get(name.casefold().removesuffix(".py")):
            return load_repro(known, test, listed=True)
        tip = did_you_mean(path.stem, self.paths) or "`regtrack list` shows the names."
        raise InputError(f"There is no repro or script file called {name!r}.", tip)


def with_tags(repros: Sequence[Repro], tags: Sequence[str], *, named: bool) -> list[Repro]:
    """Each of them once, if it carries any of the tags."""
    repros = list({(r.name, r.origin, r.recalled and r.revision): r for r in repros}.values())
    known = {tag for repro in repros for tag in repro.header.tags}
    wanted = {tag.lower() for tag in tags}
    for tag in wanted - known:
        tip = did_you_mean(tag, known) or "`regtrack list` shows the tags."
        which = "named repro" if named else "repro"
        raise InputError(f"No {which} has the tag {tag!r}.", tip)
    return [repro for repro in repros if not wanted or wanted & set(repro.header.tags)]
