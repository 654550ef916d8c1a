"""A flattened project prints what the project does, with none of its files at hand."""

import subprocess
import sys
from textwrap import dedent

import pytest

from regtrack.tools.reduce.passes.flattening import Source, flattened

PACKAGE = {
    "pkg/__init__.py": "from .sizes import *\nfrom . import ops as operations\nNAME = 'pkg'",
    "pkg/sizes.py": "import math as m\nWIDTH = m.floor(4.5)\ndef scale(x): return x * WIDTH",
    "pkg/ops.py": """
        from __future__ import annotations
        import json as m
        from .sizes import WIDTH, scale as grow
        calls = 0
        def scale(x: Unknown, WIDTH=WIDTH):
            global calls
            calls += 1
            return m.dumps([grow(x), WIDTH])
        class Layer:
            calls = calls + 7
            def scale(self, x):
                from pkg.late import calls
                return scale(x, WIDTH=calls)
        if __name__ == "__main__":
            raise SystemExit("not as a module")
    """,
    "pkg/late.py": "calls = 'late'",
    "loose/tool.py": "def scale(x): return -x",
}


@pytest.mark.parametrize(
    "script",
    [
        "import pkg.ops\nprint(pkg.ops.scale(2), pkg.scale(2), pkg.ops.calls, pkg.NAME)",
        "from pkg import operations as o, WIDTH\ncalls = 5\nprint(o.Layer().scale(WIDTH), calls)",
        "from pkg.ops import Layer\nfrom pkg.sizes import *\nprint(Layer.calls, scale(1))",
        "import os, loose.tool as t\ndef scale(t): return t + 1\nprint(scale(t.scale(3)), os.sep)",
    ],
)
def test_it_means_the_same(tmp_path, script):
    sources = {}
    for path, text in PACKAGE.items():
        (tmp_path / path).parent.mkdir(exist_ok=True)
        (tmp_path / path).write_text(dedent(text))
        name = path.removesuffix(".py").removesuffix("/__init__").replace("/", ".")
        sources[name] = Source(path, dedent(text))
    (empty := tmp_path / "empty").mkdir()
    expected = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path)
    flat = flattened(script, sources)
    assert subprocess.check_output([sys.executable, "-c", flat], cwd=empty) == expected
