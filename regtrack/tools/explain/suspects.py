"""The functions that a repro executes and that differ between two builds, likeliest first."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator

from regtrack.tracker.grafting.modules import Place, Tree, Unit
from regtrack.tracker.model.failures import Failure
from regtrack.tracker.model.frames import Owner
from regtrack.tracker.model.observation import Observation

Executed = dict[Place, set[str]]  # each function, with the names of those that it called


_REGISTRIES = (
    "torch/_decomp/__init__.py",
    "torch/_decomp/decompositions.py",
    "torch/_dynamo/trace_rules.py",
    "torch/_inductor/decomposition.py",
    "torch/_inductor/lowering.py",
    "torch/_meta_registrations.py",
    "torch/_refs/__init__.py",
    "torch/_subclasses/fake_impls.py",
)
_CONFIGS = tuple(
    f"torch/{part}/config.py" for part in ("_dynamo", "_inductor", "_functorch", "_export")
)
_EVERYWHERE = {
    "ops",
    "tensor",
    "compile",
    "testing",
    "export",
    "randn",
    "cuda",
    "device",
    "nn",
    "dynamo",
    "inductor",
    "config",
    "float32",
}
_READS = r"(?:config\.(?:\w+\.)?|\bself\.|\bcls\.|\b(?=_?[A-Z_]+\b))(\w+)"
_MISFIT = re.compile(
    r"\(\) (got|missing|takes) |values to unpack|(?<!'NoneType' object )has no attribute"
    r"|name '\w+' is not defined|cannot (import name|access local)|No module named|does not exist"
)


def _said(failure: Failure | None, length: int) -> str:
    """The start of each message. A compiler's diagnostic may come long after that."""
    links = failure.chain if failure else ()
    return " ".join(f"{link.first_line[:length]} {link.message[:length]}" for link in links)


def operator_words(script: str, failure: Failure | None) -> set[str]:
    """Names in the script or its failure that may be of operators."""
    said = _said(failure, 2000)
    names = re.findall(r"\.(\w+)\(", script) + re.findall(r"\b(?:aten|prims)(?:\.|::)(\w+)", said)
    return {name.strip("_").lower() for name in names} - _EVERYWHERE


def executed(tree: Tree, other: Tree, seen: Observation) -> Executed:
    """In the files that differ between the two trees."""
    differing = {
        file for file in {c.file for c in seen.calls} if tree.read(file) != other.read(file)
    }
    found: Executed = defaultdict(set)
    for call in seen.calls:
        if call.file in differing and (unit := tree.module(call.file).function_at(call.line)):
            found[Place(call.file, unit.key)].update(call.callees)
    return dict(found)


def grown(
    worse: tuple[Tree, Observation], better: tuple[Tree, Observation]
) -> list[tuple[Place, int]]:
    """Functions by how many more calls they get in the one run than in the other, most first."""
    counts: Counter[Place] = Counter()
    for sign, (tree, seen) in ((1, worse), (-1, better)):
        for call in (call for call in seen.calls if call.times > 20):
            if unit := tree.module(call.file).function_at(call.line):
                counts[Place(call.file, unit.key)] += sign * call.times
    return [(place, more) for place, more in counts.most_common() if more > 0]


def _words(text: str) -> set[str]:
    """Whole identifiers, and their parts."""
    names = set(re.findall(r"[A-Za-z_]\w{2,}", text))
    parts = {part for name in names for part in re.findall(r"[A-Z]?[a-z]{3,}", name)}
    symbols = {"unbacked"} if re.search(r"\b(zuf|u)\d+\b", text) else set()
    return {word.lower().strip("_") for word in names | parts} | symbols


def frames(failure: Failure | None) -> Iterator[tuple[str, int, str]]:
    """Inside torch, innermost first."""
    if failure is None:
        return
    for link in reversed(failure.chain):
        for owner, file, line, name in reversed(link.stack):
            if owner is Owner.TORCH:
                yield file, line, name


def in_traceback(failure: Failure, places: Collection[Place], depth: int) -> list[Place]:
    """Innermost first. By name, since the lines of a transplant match neither build."""
    return [
        place
        for file, _, name in [*frames(failure)][:depth]
        for place in places
        if place.file == file and place.last == name
    ]


def traced_alike(bug: Observation | None, good: Observation) -> bool:
    """Whether Dynamo gave the next stage the same graphs in both runs, or Inductor's crashed."""
    if bug is None:
        return good.stages.get("Inductor", 0) > 0
    return bool(good.graphs) and bug.graphs == good.graphs and good.stages.get("AOTAutograd", 0) > 0


def in_tracer(place: Place) -> bool:
    return bool(re.match(r"torch/_dynamo/(?!backends/|repro/)", place.file))


def is_misfit(failure: Failure) -> bool:
    """Whether moved code failed to fit what it calls, or what calls it."""
    root = failure.root
    return bool(root and _MISFIT.search(root.first_line))


def _import_time_change(versions: list[Unit]) -> str:
    """What differs in importing one statement. `versions` has it from one build, or from both."""
    first = versions[0]
    last = versions[-1]
    is_in_both = len(versions) == 2
    if is_in_both and first.text == last.text:
        return ""
    if first.kind == "function":  # only whether, and for what, it is registered
        other = last.decorators if is_in_both else []
        return "\n".join(sorted(set(first.decorators) ^ set(other)))
    if first.kind == "value" and is_in_both:
        was, now = (set(re.split(r"[,\[\]{}()]\s*", unit.behaviour)) for unit in versions)
        return "\n".join(sorted(was ^ now))
    return first.behaviour if first.kind == "statement" else ""


class Suspects:
    """The changed functions that either run executed, and the clues that rank them."""

    def __init__(self, failing: Tree, passing: Tree, bug: Executed, good: Executed) -> None:
        self._trees = (failing, passing)
        self._bug = bug
        self._good = good
        changes = {place: text for place in sorted({*bug, *good}) if (text := self._change(place))}
        lone = {place for place in changes if not all(tree.unit(place) for tree in self._trees)}
        self.changed = list(changes)
        helpers = {place.last: changes[place] for place in sorted(lone)}
        self._changes: dict[Place, str] = {}
        named: set[str] = set()
        for place in (place for place in changes if place not in lone):
            # A function that only one build has is part of the change that calls it.
            text = changes[place]
            taken = set[str]()
            while called := (set(re.findall(r"\w+", text)) & helpers.keys()) - taken - {"__init__"}:
                text += "".join(f"\n{helpers[name]}" for name in sorted(called))
                taken |= called
            self._changes[place] = text
            named |= taken
        self._changes |= {p: changes[p] for p in sorted(lone) if self._acts_alone(p, named)}

    def add_import_time(self, words: set[str], files: Collection[str]) -> None:
        """Add what differs at import: values that the run reads, and what names its operators."""
        settings: set[str] = set()
        words_by_file: dict[str, set[str]] = defaultdict(set)
        for place in {*self._bug, *self._good}:
            for unit in filter(None, (tree.unit(place) for tree in self._trees)):
                settings.update(re.findall(_READS, unit.text))
                words_by_file[place.file].update(re.findall(r"\w+", unit.text))
        for file in sorted(filter(self._trees[0].has, {*files, *_REGISTRIES, *_CONFIGS})):
            old, new = (tree.module(file).units for tree in self._trees)
            for key in {**old, **new}:
                place = Place(file, key)
                versions = [units[key] for units in (old, new) if key in units]
                change = "" if place in self._changes else _import_time_change(versions)
                operators = re.findall(r"\b(?:aten|prims|torch|Tensor)\.(\w+)", change)
                is_read = place.last in settings or place.last in words_by_file[file]
                if words & {name.strip("_") for name in operators} or (
                    change and is_read and versions[0].kind == "value"
                ):
                    self._changes[place] = change

    def _acts_alone(self, place: Place, named: set[str]) -> bool:
        """Whether unchanged code may reach it: registered, an override, or named by no change."""
        new = self._trees[1].unit(place)
        if new and any("register" in decorator for decorator in new.decorators):
            return True
        if all(tree.module(place.file).inherits(place.name) for tree in self._trees):
            return True
        owner = Place(place.file, place.name.rpartition(".")[0])
        return place.last not in named and all(tree.unit(owner) for tree in self._trees)

    def _change(self, place: Place) -> str:
        """The lines that differ, or nothing when the function behaves alike in both."""
        old, new = (tree.unit(place) for tree in self._trees)
        if not (old and new):
            return only.behaviour if (only := old or new) else ""
        if old.text == new.text:
            return ""
        lines = [Counter(map(str.strip, unit.behaviour.split("\n"))) for unit in (old, new)]
        changed = "\n".join((lines[0] - lines[1]) + (lines[1] - lines[0]))
        return changed or ("reordered" if old.behaviour != new.behaviour else "")

    def _traceback(self, failure: Failure | None) -> list[Place]:
        places = []
        for file, line, _ in frames(failure):
            if unit := self._trees[0].module(file).function_at(line):
                places.append(Place(file, unit.key))
        return list(dict.fromkeys(places))

    def ranked(self, failure: Failure | None, script: str) -> list[Place]:
        stack = self._traceback(failure)
        # When generated code or the script itself raises, the frames above only ran it.
        root = failure and failure.root
        inside = root and root.is_raised_by(Owner.TORCH) and "/testing/" not in root.torch_files[-1]
        weight = 5 if inside else 0.5
        said = _said(failure, 600)
        clues = _words(f"{said} {script} {' '.join(place.last for place in stack[:6])}")
        words = {p: _words(change) for p, change in self._changes.items()}
        names = {p: _words(f"{p.name} {p.file.rpartition('/')[2]}") for p in self._changes}
        spread = Counter(word for place in words for word in words[place] | names[place])
        ran = [set().union(*each.values()) for each in (self._bug, self._good)]

        operators = operator_words(script, failure)

        def decorators(place: Place) -> list[str]:
            units = (tree.unit(place) for tree in self._trees)
            decorated = (unit for unit in units if unit and unit.text.startswith("@"))
            return [text for unit in decorated for text in unit.decorators]

        def rarity(found: set[str]) -> float:
            return sum(math.log(len(words) / spread[word]) for word in found & clues)

        def score(place: Place) -> float:
            shared = (
                rarity(words[place]) / math.sqrt(len(words[place]) + 12) + rarity(names[place]) / 4
            )
            # The runs part ways here: it calls something that the other run never reaches.
            was = self._bug.get(place, set())
            now = self._good.get(place, set())
            parting = ((was - ran[1]) | (now - ran[0])) if was and now else set()
            diverges = bool({name.lower().strip("_") for name in parting} & words[place])
            depth = stack.index(place) if place in stack else math.inf
            beside = bool(inside) and any(place.file == frame.file for frame in stack[:3])
            reached = place in self._bug or not self._bug
            # What is registered for an operator of the script's is a suspect whatever it says.
            registered = any(
                operators.intersection(re.findall(r"aten\._?(\w+)", d)) for d in decorators(place)
            )
            return (
                2.5 * registered
                + shared
                + 0.8 * diverges
                + weight / (1 + depth / 2)
                + 0.5 * beside
                + 1.0 * reached
            )

        return sorted(self._changes, key=lambda place: -score(place))

    def _calls(self, caller: Place, callee: Place) -> bool:
        return any(callee.last in ran.get(caller, ()) for ran in (self._good, self._bug))

    def kin(self, place: Place) -> list[Place]:
        """The changed functions of its class, and its changed callers and callees.

        A call is known only by the callee's name, so one in another file counts if that is unique.
        """
        owner = place.name.rpartition(".")[0]
        namesakes = Counter(other.last for other in self._changes)
        found = []
        for other in self._changes:
            same_file = other.file == place.file
            is_callee = self._calls(place, other) and (same_file or namesakes[other.last] == 1)
            is_caller = self._calls(other, place) and (same_file or namesakes[place.last] == 1)
            same_class = same_file and owner and other.name.rpartition(".")[0] == owner
            if is_callee or is_caller or same_class:
                found.append(other)
        return found

    def named_by(self, step: str | None, operator: str | None) -> set[Place]:
        """Those in the file of a pass, or registered for an operator, that an ablation names."""
        files = {place.file for place in self._bug if place.last == step}
        found = {place for place in self._changes if place.file in files}
        names = {re.sub(r"_\d+$", "", name).strip("_") for name in (step, operator) if name}
        for place in self._changes:
            unit = self._trees[1].unit(place) or self._trees[0].unit(place)
            registered = re.findall(
                r"(?:aten|prims)\._?(\w+)", " ".join(unit.registers if unit else ())
            )
            if names & {name.strip("_") for name in registered}:
                found.add(place)
        return found

    def remedies(
        self, failure: Failure, moved: Collection[Place], donor: Tree
    ) -> list[list[Place]]:
        """What else to move, when a transplant fails in a new way."""
        root = failure.root
        line = root.first_line if root else ""
        others = [place for place in self._changes if place not in moved]
        named = []
        if call := re.match(r"([\w.]+)(?:\.<locals>\.\w+)*\(\) (got|missing|takes)", line):
            named = [p for p in others if call[1] in (p.name, p.last)]
        elif attribute := re.search(r"has no attribute '(\w+)'", line):
            sets = re.compile(rf"\.{attribute[1]}( =|:) |def {attribute[1]}\(")
            named = [p for p in others if (unit := donor.unit(p)) and sets.search(unit.text)]
        elif len(line) > 12:  # it may be raised by code that a template holds
            named = [p for p in others if (unit := donor.unit(p)) and line in unit.text]
            named = [p for p in named if not in_traceback(failure, [p], 1)]
        stack = in_traceback(failure, others, 8)
        innermost = [p for p in stack if (p.file, p.last) == (stack[0].file, stack[0].last)]
        called = set().union(*(self._good.get(place, ()) for place in moved))
        files = {place.file for place in moved}
        callees = [p for p in others if p.last in called and p.file in files]
        groups = [named[:4]] if named else [innermost[:3], callees[:6]]
        return [group for group in groups if group]
