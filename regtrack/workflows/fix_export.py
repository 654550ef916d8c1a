"""`regtrack fixes export`: several fixes as one file that needs only torch."""

import pprint
import re
from collections.abc import Sequence
from pathlib import Path

from regtrack.catalog.fixset import select_fixes
from regtrack.model.results.fixes import ExportedFixes
from regtrack.support import resources
from regtrack.support.errors import InputError
from regtrack.support.outputs import Outputs
from regtrack.support.settings import Settings
from regtrack.support.text import read_text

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


def _standalone(source: str) -> list[str]:
    """A fix, importing from the exported file what it did from the package."""
    source = re.sub(
        r"(?m)^( *)from (?:fixes(?:\.\w+)?|\.\w*) import", r"\1from _exported_fixes import", source
    )
    return re.sub(
        r"(?m)^( *import (?:[\w.]+, *)*)fixes\b(?![. ]\w)", r"\1_exported_fixes as fixes", source
    ).split("\n")


def export_fixes(
    settings: Settings, outputs: Outputs, names: Sequence[str], file: str
) -> ExportedFixes:
    chosen = select_fixes(settings.fixes, names)
    output = Path(file)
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
    outputs.at(output, "file of fixes").write(
        _EXPORT.format(
            module=output.stem,
            core=core,
            sources=pprint.pformat(sources, width=200, sort_dicts=False),
        ),
    )
    return ExportedFixes(file, [fix.name for fix in chosen])
