"""The repros that have names: the user's folders, then the bundled ones."""

from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path

from regtrack.catalog.repro import Repro, load_repro
from regtrack.support import resources
from regtrack.support.errors import InputError, did_you_mean


class Catalog:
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
        path = Path(name).expanduser()
        if name not in self.paths and path.is_file():
            known = self.paths.get(path.stem)
            return load_repro(path, test, listed=bool(known and known.resolve() == path.resolve()))
        folded = {key.casefold(): value for key, value in self.paths.items()}
        if known := self.paths.get(name) or folded.get(name.casefold().removesuffix(".py")):
            return load_repro(known, test, listed=True)
        tip = did_you_mean(path.stem, self.paths) or "`regtrack list` shows the names."
        raise InputError(f"There is no repro or script file called {name!r}.", tip)

    def select(
        self, names: Sequence[str], tags: Sequence[str], on_problem: Callable[[InputError], None]
    ) -> list[Repro]:
        """The named repros, or all of them, that carry any of the tags."""
        repros = [self.find(name) for name in names] if names else self.all(on_problem)
        repros = list({(repro.name, repro.origin): repro for repro in repros}.values())
        known = {tag for repro in repros for tag in repro.header.tags}
        wanted = {tag.lower() for tag in tags}
        for tag in wanted - known:
            tip = did_you_mean(tag, known) or "`regtrack list` shows the tags."
            raise InputError(f"No {'named ' * bool(names)}repro has the tag {tag!r}.", tip)
        return [repro for repro in repros if not wanted or wanted & set(repro.header.tags)]
