"""A changed function as pieces of text to replace, which is how a short exported fix holds it."""

import ast
import difflib
import symtable
import textwrap

from regtrack.tracker.grafting.modules import Unit


def _outline(unit: Unit) -> list[object]:
    """All that must stay the same for new code to fit the existing function objects."""
    functions = (node for node in ast.walk(unit.node) if isinstance(node, ast.FunctionDef))
    heads: list[object] = [(node.name, ast.unparse(node.args)) for node in functions]
    tables = symtable.symtable(unit.text, "", "exec").get_children()
    for table in tables:  # it grows meanwhile
        tables += table.get_children()
        if isinstance(table, symtable.Function) and table.get_name() in unit.text:
            heads.append(sorted(table.get_frees()))
    return [*heads, unit.decorators, unit.text.partition("\n")[0]]


def replacements(old: Unit, new: Unit) -> list[tuple[str, str]] | None:
    """Each with enough lines around it to be the only such piece. None if that cannot be done."""
    if not (old.kind == new.kind == "function") or _outline(old) != _outline(new):
        return None
    names = [node.name for node in ast.walk(old.node) if isinstance(node, ast.FunctionDef)]
    if len(names) != len(set(names)):
        return None
    before, after = (
        textwrap.indent(f"{unit.text}\n", " " * old.indent).splitlines(True)[1:]
        for unit in (old, new)
    )
    matcher = difflib.SequenceMatcher(None, before, after, autojunk=False)
    for context in (1, 3, len(before)):
        pieces = [
            (
                "".join(before[group[0][1] : group[-1][2]]),
                "".join(after[group[0][3] : group[-1][4]]),
            )
            for group in matcher.get_grouped_opcodes(context)
        ]
        text = "".join(before)
        for piece, replacement in pieces:
            text = text.replace(piece, replacement, 1)
        if text == "".join(after):
            return pieces
    return None
