"""`regtrack fixes export`: fixes as one file that needs only torch.

Fixes that only change lines within functions become a short file that shows just those lines.
Any other fix takes the `fixes` package's own machinery along.
"""

import ast
import pprint
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from regtrack.support import resources
from regtrack.support.errors import InputError
from regtrack.support.outputs import Outputs
from regtrack.support.settings import Settings
from regtrack.support.text import read_text
from regtrack.tracker.catalog.fixset import select_fixes
from regtrack.tracker.fixes.result import ExportedFixes
from regtrack.tracker.model.request import FixFile
from regtrack.tracker.model.script import tree_of

_FILE = '''"""Runtime patches for torch, written by `regtrack fixes export`. It needs only torch.

    import {module}
    {module}.apply()  # before compiling; returns each fix's name, status and reason

Or run a script with them: python {module}.py SCRIPT [ARG...]
"""

from __future__ import annotations

{body}

if __name__ == "__main__":
    import runpy

    for result in apply():
        print(f"{{result.name}}: {{result.status}} ({{result.reason}})", file=sys.stderr)
    if sys.argv[1:]:
        del sys.argv[0]
        sys.path[0] = os.path.dirname(os.path.abspath(sys.argv[0]))
        runpy.run_path(sys.argv[0], run_name="__main__")
'''
_WITH_MACHINERY = """\
import types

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
"""


def _part(name: str) -> str:
    """One file of the package, without the imports that a single file cannot have."""
    text = read_text(resources.FIXES / f"{name}.py")
    return re.sub(r"(?m)^from (\.\w+|__future__) import .*\n", "", text)


def _standalone(source: str) -> list[str]:
    """A fix, importing from the exported file what it did from the package."""
    from_package = r"(?m)^( *)from (?:fixes(?:\.\w+)?|\.\w*) import"
    source = re.sub(from_package, r"\1from _exported_fixes import", source)
    whole_package = r"(?m)^( *import (?:[\w.]+, *)*)fixes\b(?![. ]\w)"
    return re.sub(whole_package, r"\1_exported_fixes as fixes", source).split("\n")


def _line_changes(source: str) -> list[Any] | None:
    """The LINES that `fixes make` wrote into a fix, if that is all that the fix does."""
    tree = tree_of(source)
    for node in tree.body:
        match node:
            case ast.Assign([ast.Name("LINES")], ast.List() as value):
                return list(ast.literal_eval(value))
    return None


def _body(sources: dict[FixFile, str]) -> str:
    changes = {fix.name: _line_changes(source) for fix, source in sources.items()}
    if all(changes.values()):
        table = f"FIXES: dict[str, Any] = {pprint.pformat(changes, width=120, sort_dicts=False)}"
        _, _, code = _part("_lines").partition('"""\n\n')
        return code.replace("FIXES: dict[str, Any] = {}", table)
    parts = ["_patch", "_caches", "_registry"]
    if any(re.search("edit_patches|_grafts|_edits", source) for source in sources.values()):
        parts[2:2] = ["_grafts", "_edits"]
    parts += [part for part in ("_rewording", "_rewriting") if part in "".join(sources.values())]
    texts = {fix.name: (fix.revision, _standalone(source)) for fix, source in sources.items()}
    return _WITH_MACHINERY.format(
        core="\n\n".join(map(_part, parts)),
        sources=pprint.pformat(texts, width=200, sort_dicts=False),
    )


def export_fixes(
    settings: Settings, outputs: Outputs, names: Sequence[str], file: str
) -> ExportedFixes:
    chosen = select_fixes(settings.fixes, names)
    output = Path(file)
    if output.suffix != ".py" or not output.stem.isidentifier():
        tip = "Give a name such as torch_fixes.py."
        raise InputError(f"{output.name} could not be imported.", tip)
    sources = {f: read_text(Path(f.path or resources.FIXES / f"{f.name}.py")) for f in chosen}
    outputs.at(output, "file of fixes").write(_FILE.format(module=output.stem, body=_body(sources)))
    return ExportedFixes(file, [fix.name for fix in chosen])
