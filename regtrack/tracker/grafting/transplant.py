"""Move functions from one build's source into another's, with the helpers that they need."""

import ast
import difflib
import importlib.util
import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from typing import Any

from regtrack.tracker.grafting.modules import Edited, Place, Tree, Unit, module_name, outer_names

_COMMON = {name for kind in (dict, list, set, str) for name in dir(kind)}
_COPIED_AT_IMPORT = re.compile(r"[\w.]*register_(meta|decomposition)\(")


def evaluated(node: ast.AST, *, annotations: bool) -> Iterator[ast.AST]:
    yield node
    for field, value in ast.iter_fields(node):
        if annotations or field not in ("annotation", "returns"):
            children = value if isinstance(value, list) else [value]
            for child in children:
                if isinstance(child, ast.AST):
                    yield from evaluated(child, annotations=annotations)


def _attributes(unit: Unit | None) -> set[tuple[str, str]]:
    """Each with the name that it is taken from, where there is one."""
    if unit is None:
        return set()
    return {
        (getattr(node.value, "id", getattr(node.value, "attr", "")), node.attr)
        for node in ast.walk(unit.node)
        if isinstance(node, ast.Attribute)
    }


def origin(node: ast.ImportFrom, file: str) -> str:
    package = file.rpartition("/")[0].replace("/", ".")
    return importlib.util.resolve_name("." * node.level + (node.module or ""), package)


class Donor:
    """What each statement of `donor` needs that `host` lacks."""

    def __init__(self, donor: Tree, host: Tree, executed: Mapping[Place, set[str]]) -> None:
        self.donor = donor
        self.host = host
        self._executed = executed
        self._needs: dict[Place, list[Place]] = {}
        self._attributes: dict[Place, set[str]] = {}
        self._new: dict[str, list[Place]] = defaultdict(list)
        self._called: dict[Place, set[str]] = defaultdict(set)
        for place, callees in executed.items():
            self._called[self.whole(place)] |= callees
            # A new class comes only by name, since nothing else could make an object of it.
            # A new override is a change of its own, which callers do not need.
            known = host.unit(place) or host.module(place.file).inherits(place.name)
            if not known and self.whole(place) == place:
                self._new[place.last].append(place)

    def change_of(self, place: Place) -> str:
        """How one statement differs from the host to the donor, as a diff for reading."""
        old, new = (tree.unit(place) for tree in (self.host, self.donor))
        texts = [unit.text.split("\n") if unit else [] for unit in (old, new)]
        name = f"{place.file}: {place.name}"
        return "\n".join(difflib.unified_diff(texts[0], texts[1], name, name, lineterm="", n=2))

    def edited(self, texts: Mapping[Place, str]) -> "Donor":
        return Donor(Edited(self.donor, texts), self.host, self._executed)

    def _imports(self, node: ast.AST, file: str) -> Iterator[Place]:
        if isinstance(node, ast.ImportFrom) and (source := self.donor.file_of(origin(node, file))):
            yield from (Place(source, alias.name) for alias in node.names)

    def _modules_named(self, file: str, nodes: list[ast.AST]) -> dict[str, str]:
        """The dotted module that each imported name may stand for."""
        used = {node.id for node in nodes if isinstance(node, ast.Name)}
        units = (self.donor.unit(Place(file, name)) for name in used)
        names = {"torch": "torch"}
        for node in (*(unit.node for unit in units if unit and unit.kind == "import"), *nodes):
            if isinstance(node, ast.ImportFrom):
                names |= {a.asname or a.name: f"{origin(node, file)}.{a.name}" for a in node.names}
            elif isinstance(node, ast.Import):
                names |= {alias.asname: alias.name for alias in node.names if alias.asname}
        return names

    def _mentions(self, place: Place, unit: Unit) -> Iterator[Place]:
        file = place.file
        postponed = self.donor.module(file).postpones_annotations
        if postponed:
            yield Place(file, "annotations")
        evaluates = not (postponed or self.host.module(file).postpones_annotations)
        nodes = [*evaluated(unit.node, annotations=evaluates)]
        modules = self._modules_named(file, nodes) if unit.kind != "import" else {}
        # What it imports itself may well be a circular import at the top of the host's file.
        own = {node.asname or node.name for node in nodes if isinstance(node, ast.alias)}
        if own and unit.kind != "import":
            own -= outer_names(unit.text)
        for node in nodes:
            yield from self._imports(node, file)
            if isinstance(node, ast.Name) and node.id not in own:
                yield Place(file, node.id)
            elif isinstance(node, ast.Attribute):
                head, dot, rest = ast.unparse(node.value).partition(".")
                if head in ("self", "cls") and not dot and unit.owner:
                    yield Place(file, ".".join((*unit.owner, node.attr)))
                elif head in modules and re.fullmatch(r"[\w.]*", rest):
                    yield from self._member(modules[head] + dot + rest, node.attr)
                elif head.isidentifier() and not dot:
                    yield Place(file, f"{head}.{node.attr}")

    def _member(self, owner: str, name: str) -> Iterator[Place]:
        """`owner` is the dotted name of a module, or of a class in one."""
        module, _, last = owner.rpartition(".")
        if source := self.donor.file_of(owner):
            yield Place(source, name)
        elif module and (source := self.donor.file_of(module)):
            yield Place(source, f"{last}.{name}")

    def whole(self, place: Place) -> Place:
        """A method of a class that the host lacks comes with its class."""
        parts = place.name.split(".")
        outer = (Place(place.file, ".".join(parts[:size])) for size in range(1, len(parts)))
        return next((each for each in outer if not self.host.unit(each)), place)

    def needs(self, place: Place) -> list[Place]:
        if place not in self._needs:
            unit = self.donor.unit(place)
            mentioned = dict.fromkeys(self._mentions(place, unit)) if unit else {}
            lacking = (p for p in mentioned if not self.host.unit(p) and self.donor.unit(p))
            self._needs[place] = [*map(self.whole, lacking)]
        return self._needs[place]

    def moved(self, place: Place) -> list[Place]:
        """For a function that only the host has: those of its name that ran in other files here."""
        found = () if self.donor.unit(place) else self._new.get(place.last, ())
        return [other for other in found if other.name == place.name]

    def guesses(self, place: Place, *, lean: bool) -> list[Place]:
        """An attribute does not say whose it is, so go by the new functions that really ran.

        What the old function used alike needs nothing new. With `lean`, go only by those that
        this one called itself, which misses wrapped ones.
        """
        if place not in self._attributes:
            new, old = (_attributes(tree.unit(place)) for tree in (self.donor, self.host))
            self._attributes[place] = {name for _, name in new - old}
        used = self._attributes[place]
        called = self._called[place]
        names = used & called if lean else used - (_COMMON - called)
        return [new for name in sorted(names) for new in self._new.get(name, ())]


class Transplant:
    """Some functions of a donor and their helpers, as a diff or as grafts for its host."""

    def __init__(self, source: Donor, functions: Collection[Place], *, lean: bool = False) -> None:
        self._donor = source.donor
        self._host = source.host
        self.source = source
        self.functions = frozenset(functions)
        self.places: list[Place] = []  # each after what it needs
        seen: set[Place] = set()

        def add(place: Place) -> None:
            if place not in seen:
                seen.add(place)
                for needed in source.needs(place):
                    add(needed)
                self.places.append(place)

        for function in sorted(functions):
            add(source.whole(function) if self._donor.unit(function) else function)
        # Guesses come last, where they cannot get ahead of a definition that they import.
        for place in self.places:  # it grows meanwhile
            for guess in source.guesses(place, lean=lean):
                add(guess)
        self.helpers = [place for place in self.places if place not in functions]

    def pairs(self) -> list[tuple[Place, Unit | None, Unit | None]]:
        return [(place, self._host.unit(place), self._donor.unit(place)) for place in self.places]

    @property
    def acts_on_import(self) -> bool:
        """Whether loaded modules cannot take it, since it changes what their import did."""

        def acts(old: Unit | None, new: Unit | None) -> bool:
            if "statement" in (unit.kind for unit in (old, new) if unit):
                return True
            if old and old.kind == "value":
                return not (new and isinstance(getattr(new.node, "value", None), ast.Constant))
            was, now = ({*unit.registers} if unit else set() for unit in (old, new))
            if old and new and old.decorators == new.decorators:
                return False
            return bool(was - now) or any(map(_COPIED_AT_IMPORT.match, now))

        return any(acts(old, new) for _, old, new in self.pairs())

    def grafts(self) -> list[dict[str, Any]]:
        """For loaded modules."""
        grafts = []
        for place in self.places:
            old = self._host.unit(place)
            new = self._donor.unit(place)
            unit = new or old
            if unit and "__future__" not in unit.text[:20]:
                graft = {
                    "module": module_name(place.file),
                    "path": str(self._host.root / place.file),
                    "new_file": not self._host.has(place.file),
                    "owner": unit.owner,
                    "name": place.last,
                    "lines": (old.first, old.last) if old else (0, -1),
                    "text": new.text if new else "",
                    "swap": bool(old and new)
                    and old.kind == new.kind == "function"  # type: ignore[union-attr]
                    and old.decorators == new.decorators,  # type: ignore[union-attr]
                }
                grafts.append(graft)
        return grafts

    def _insertion(self, file: str, new: Unit) -> tuple[int, int]:
        """The line to put it after, and its indentation: beside its neighbour in the donor."""
        host = self._host.module(file)
        siblings = [u for u in host.units.values() if u.owner == new.owner and not u.guarded]
        indent = siblings[0].indent if siblings else 4 * len(new.owner)
        earlier = [
            host.units[unit.key]
            for unit in self._donor.module(file).units.values()
            if unit.owner == new.owner and unit.first < new.first and unit.key in host.units
        ]
        if "__future__" in new.text[:20]:
            return host.docstring_end, 0
        if new.kind == "import":  # a name may be imported twice, far apart
            earlier = earlier[-1:]
        if earlier:
            return max(unit.anchor for unit in earlier[-3:]), indent
        if new.owner:
            return host.units[".".join(new.owner)].last, indent
        return host.units[
            "annotations"
        ].last if host.postpones_annotations else host.docstring_end, 0

    def _patched(self, file: str) -> str:
        edits: set[tuple[int, int, int, str]] = set()  # lines from and to, order, text
        for place in (place for place in self.places if place.file == file):
            old = self._host.unit(place)
            new = self._donor.unit(place)
            if old and old.kind != "import":
                start = old.first - 1
                stop = old.last
                indent = old.indent
                gap = ""
            elif new:
                start, indent = (old.anchor, 0) if old else self._insertion(file, new)
                stop = start
                gap = ""
                if new.kind in ("function", "class"):
                    gap = "\n" if indent else "\n\n"
            else:
                continue
            removed = "pass" if indent else ""  # a class may have no other member
            text = re.sub(r"(?m)^(?=.)", " " * indent, new.text if new else removed)
            edits.add((start, stop, new.first if new else 0, gap + text))
        lines = list(self._host.module(file).lines)
        for start, stop, _, text in sorted(edits, reverse=True):
            lines[start:stop] = [text]
        return "\n".join(lines)

    @property
    def files(self) -> tuple[str, ...]:
        return tuple(sorted({place.file for place in self.places}))

    def diff(self) -> str:
        """A unified diff against the host, with the paths of the PyTorch repository."""
        parts: list[str] = []
        for file in self.files:
            old, new = (
                re.findall(r"[^\n]*\n|[^\n]+", text)
                for text in (self._host.module(file).text, self._patched(file))
            )
            before = f"a/{file}" if self._host.has(file) else "/dev/null"
            parts += difflib.unified_diff(old, new, before, f"b/{file}")
        return "".join(
            p if p.endswith("\n") else p + "\n\\ No newline at end of file\n" for p in parts
        )
