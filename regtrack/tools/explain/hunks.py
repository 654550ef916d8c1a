"""A changed function as the separate hunks of its diff, of which a cure may need only some."""

import ast
import difflib
import re
import symtable
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import chain
from typing import NamedTuple

from regtrack.tools.explain.tables import table_of
from regtrack.tracker.grafting.modules import Place, Tree, Unit, module_name, outer_names
from regtrack.tracker.grafting.transplant import Donor, Transplant, evaluated, origin

_BUILT_IN = (int, float, str, list, dict, set)
_WORDY = re.compile(r"\w\W+\w+\W+\w")  # a line with less, such as `return None`, recurs by chance


class Hunk(NamedTuple):
    """One run of changed lines in a function, and the lines that take their place."""

    place: Place
    start: int = -1  # lines of the old text; -1 is the whole statement
    stop: int = -1
    new: tuple[str, ...] = ()
    order: int = 0

    @property
    def size(self) -> int:
        return len(self.new) + self.stop - self.start


def _parses(text: str) -> bool:
    with suppress(SyntaxError, ValueError):
        return bool(symtable.symtable(text, "", "exec"))
    return False


def _edited(old: str, hunks: Collection[Hunk]) -> str:
    lines = old.split("\n")
    for hunk in sorted(hunks, key=lambda h: (h.start, h.stop, h.order), reverse=True):
        lines[hunk.start : hunk.stop] = hunk.new
    return "\n".join(lines)


def _of_entries(place: Place, old: Unit, new: Unit) -> list[Hunk] | None:
    """A hunk for each entry that differs. None unless the two are versions of one table."""
    was = table_of(old)
    now = table_of(new)
    if not (was and now and was.frame == now.frame):
        return None
    before = old.text.split("\n")
    after = new.text.split("\n")
    keys = [[entry.key for entry in table.entries] for table in (was, now)]
    matcher = difflib.SequenceMatcher(None, keys[0], keys[1], autojunk=False)
    found = []
    for tag, start, stop, first, last in matcher.get_opcodes():
        olds = was.entries[start:stop]
        news = now.entries[first:last]
        if tag == "equal":
            for one, other in zip(olds, news, strict=True):
                lines = after[other.start : other.stop]
                if before[one.start : one.stop] != lines:
                    found.append(Hunk(place, one.start, one.stop, tuple(lines), other.start))
            continue
        found += [Hunk(place, entry.start, entry.stop) for entry in olds]
        line = was.entries[stop - 1].stop if stop else was.entries[0].start
        for entry in news:
            lines = after[entry.start : entry.stop]
            found.append(Hunk(place, line, line, tuple(lines), entry.start))
    return found


def ungrouped(place: Place, old: Unit, new: Unit) -> Iterator[Hunk]:
    if entries := _of_entries(place, old, new):
        yield from entries
        return
    before = old.text.split("\n")
    after = new.text.split("\n")
    matcher = difflib.SequenceMatcher(None, before, after, autojunk=False)
    for tag, start, stop, first, last in matcher.get_opcodes():
        if tag == "insert":  # new branches of one chain have nothing to do with each other
            cuts = []
            if branch := re.match(r" *elif ", after[first]):
                cuts = [n for n in range(first + 1, last) if after[n].startswith(branch[0])]
            for a, b in zip([first, *cuts], [*cuts, last], strict=True):
                yield Hunk(place, start, stop, tuple(after[a:b]), a)
        elif tag != "equal":
            yield Hunk(place, start, stop, tuple(after[first:last]), first)


def _telling_lines(text: str) -> Counter[str]:
    """How often it has each line of code that would not recur by chance."""
    lines = (line.strip() for line in text.split("\n"))
    return Counter(line for line in lines if _WORDY.search(line) and not line.startswith("#"))


def _keeps_shared_code(old: Unit, new: Unit, hunks: Collection[Hunk]) -> bool:
    """Whether these hunks neither lose nor double a line that both versions have."""
    before = _telling_lines(old.text)
    after = _telling_lines(new.text)
    edited = _telling_lines(_edited(old.text, hunks))
    return all(
        min(before[line], after[line]) <= edited[line] <= max(before[line], after[line])
        for line in before.keys() & after.keys()
    )


def _with_moves_joined(old: Unit, groups: list[list[Hunk]]) -> list[list[Hunk]]:
    """A group that takes a line away and one that puts it elsewhere are one change."""
    before = _telling_lines(old.text)

    def moves(first: list[Hunk], second: list[Hunk]) -> bool:
        one, other = (_telling_lines(_edited(old.text, group)) for group in (first, second))
        return bool((before - one) & (other - before) or (before - other) & (one - before))

    joined: list[list[Hunk]] = []
    for group in groups:
        partners = [each for each in joined if moves(each, group)]
        joined = [each for each in joined if each not in partners]
        joined.append([*chain(*partners), *group])
    return joined


def hunks_of(source: Donor, place: Place) -> list[list[Hunk]]:
    """In groups that are whole changes: both ends of a new `try`, or both halves of a swap."""
    old = source.host.unit(place)
    new = source.donor.unit(place)
    if not (old and new) or old.kind not in ("function", "value"):
        return [[Hunk(place)]]
    groups: list[list[Hunk]] = [[]]
    for hunk in ungrouped(place, old, new):
        groups[-1].append(hunk)
        if _parses(_edited(old.text, groups[-1])):
            groups.append([])
    rest = groups.pop()
    while rest and groups and not _parses(_edited(old.text, rest)):
        rest = groups.pop() + rest
    return _with_moves_joined(old, [*groups, rest] if rest else groups)


def matters(old: Unit, hunks: Collection[Hunk]) -> bool:
    """Whether they change more than annotations, comments and the wording of errors."""
    text = _edited(old.text, hunks)
    return not _parses(text) or replace(old, text=text).behaviour != old.behaviour


def _versions(source: Donor, place: Place) -> tuple[Unit, Unit]:
    """The host's and the donor's, of a function that both have."""
    old = source.host.unit(place)
    new = source.donor.unit(place)
    assert old and new
    return old, new


def _unbound(source: Donor, place: Place, hunks: Collection[Hunk]) -> set[str] | None:
    """The locals that only other hunks would set. None if these are no valid Python."""
    old, new = _versions(source, place)
    text = _edited(old.text, hunks)
    if not _parses(text):
        return None
    return outer_names(text) - outer_names(old.text) - outer_names(new.text)


def _unread(unit: Unit) -> set[str]:
    names = [node for node in ast.walk(unit.node) if isinstance(node, ast.Name)]
    return {n.id for n in names} - {n.id for n in names if isinstance(n.ctx, ast.Load)}


def completed(
    source: Donor, chosen: Sequence[list[Hunk]], groups: Sequence[list[Hunk]]
) -> list[list[Hunk]]:
    """Some of one function's groups, with those that share a local with them."""
    place = groups[0][0].place
    taken = list(chosen)
    old, new = _versions(source, place)
    lines = old.text.split("\n")
    idle = _unread(new)

    def words(group: list[Hunk]) -> set[str]:
        text = " ".join(line for h in group for line in (*lines[h.start : h.stop], *h.new))
        return set(re.findall(r"\w+", text))

    while (unbound := _unbound(source, place, [*chain(*taken)])) is not None:
        edited = replace(old, text=_edited(old.text, [*chain(*taken)]))
        loose = unbound | (_unread(edited) - idle)
        more = [group for group in groups if group not in taken and words(group) & loose]
        if not (more or unbound):
            return taken
        if not more:
            break
        taken += more
    return list(groups)


def _by_place(hunks: Collection[Hunk]) -> dict[Place, list[Hunk]]:
    places = {hunk.place for hunk in hunks if hunk.start >= 0}
    return {place: [hunk for hunk in hunks if hunk.place == place] for place in places}


def limited(source: Donor, hunks: Collection[Hunk]) -> Donor:
    """A donor whose functions that these belong to have no other change."""
    texts = {
        place: _edited(old.text, some)
        for place, some in _by_place(hunks).items()
        if (old := source.host.unit(place))
    }
    return source.edited(texts)


def partial(source: Donor, hunks: Collection[Hunk], *, lean: bool = False) -> Transplant | None:
    """None where those hunks make no whole.

    That is so when they use a local that another one sets, or lose code that both builds have.
    """
    for place, some in _by_place(hunks).items():
        old, new = _versions(source, place)
        if _unbound(source, place, some) != set() or not _keeps_shared_code(old, new, some):
            return None
    return Transplant(limited(source, hunks), {hunk.place for hunk in hunks}, lean=lean)


def single_changes(source: Donor, place: Place) -> list[list[list[Hunk]]]:
    """Each change of a function or a table by itself, with the groups that it needs.

    The smallest is first. In a table, an altered entry goes before one that is added or removed.
    """
    old = source.host.unit(place)
    new = source.donor.unit(place)
    if not (old and new and old.kind == new.kind and old.kind in ("function", "value")):
        return []
    groups = hunks_of(source, place)
    found = []
    for group in groups:
        enough = sorted(completed(source, [group], groups))
        if matters(old, group) and len(enough) < len(groups) and enough not in found:
            found.append(enough)

    def order(enough: list[list[Hunk]]) -> tuple[bool, int]:
        alters = any(hunk.new and hunk.stop > hunk.start for hunk in chain(*enough))
        return old.kind == "value" and not alters, sum(hunk.size for hunk in chain(*enough))

    return sorted(found, key=order)


def undone(forward: Donor, backward: Donor, hunks: Collection[Hunk]) -> Transplant | None:
    """The donor with just these hunks taken back."""
    texts = {}
    for place in _by_place(hunks):
        old = forward.host.unit(place)
        others = [hunk for group in hunks_of(forward, place) for hunk in group if hunk not in hunks]
        texts[place] = _edited(old.text if old else "", others)
    whole = all(map(_parses, texts.values()))
    places = {hunk.place for hunk in hunks}
    return Transplant(backward.edited(texts), places, lean=True) if whole else None


def _dotted(unit: Unit | None, file: str) -> set[tuple[str, str]]:
    if unit is None:
        return set()
    outer = outer_names(unit.text)
    module = module_name(file)
    found = set()
    for node in evaluated(unit.node, annotations=False):
        if isinstance(node, ast.Name | ast.Attribute) and isinstance(node.ctx, ast.Load):
            text = ast.unparse(node)
            if re.fullmatch(r"[\w.]+", text) and text.partition(".")[0] in outer:
                found.add((module, text))
        elif (
            isinstance(node, ast.ImportFrom)
            and (source := origin(node, file)).startswith("torch")
            and ".fb" not in source
        ):
            found.update(("", f"{source}.{alias.name}") for alias in node.names)
    return found


def new_names(transplant: Transplant) -> list[tuple[str, str]]:
    """The globals and imports that the patch uses and the old code did not, with their modules."""
    pairs = transplant.pairs()
    members = {place.last for place, old, new in pairs if new and new.owner}
    names = {
        name
        for place, old, new in pairs
        for name in _dotted(new, place.file) - _dotted(old, place.file)
    }
    return sorted(name for name in names if name[1] not in members)


def _sources(tree: Tree) -> Iterator[bytes]:
    return (
        path.read_bytes() for path in (tree.root / "torch").rglob("*.py*") if path.suffix != ".pyc"
    )


def strange_attributes(transplant: Transplant) -> list[str]:
    """Those that the patch uses, that the donor defines, and that the patched torch has nowhere."""

    def attributes(unit: Unit | None) -> set[str]:
        nodes = evaluated(unit.node, annotations=False) if unit else ()
        return {
            n.attr for n in nodes if isinstance(n, ast.Attribute) and isinstance(n.ctx, ast.Load)
        }

    def defined(name: str, text: bytes) -> bool:
        word = name.encode()
        definition = rb"(def |class |import .*)%b\b|\b%b(: [^=\n]+)? = " % (word, word)
        return word in text and bool(re.search(definition, text))

    pairs = transplant.pairs()
    own = "\n".join(new.text for _, _, new in pairs if new).encode()
    names = {
        name
        for _, old, new in pairs
        for name in attributes(new) - attributes(old)
        if not defined(name, own) and not any(hasattr(kind, name) for kind in _BUILT_IN)
    }
    for text in _sources(transplant.source.host):
        if not (names := {name for name in names if name.encode() not in text}):
            return []
    donors = _sources(transplant.source.donor)
    return sorted({name for text in donors for name in names if defined(name, text)})
