"""Each parser takes mangled input with an answer or one of regtrack's errors, and soon.

REGTRACK_FUZZ_EXAMPLES makes it longer; `nox -s fuzz` sets it.
"""

import faulthandler
import os
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from regtrack.support.errors import RegtrackError
from regtrack.tools.importing.draft import make_draft
from regtrack.tools.importing.reports import Report
from regtrack.tracker.builds.diffs import parse_diff
from regtrack.tracker.builds.index import list_wheels
from regtrack.tracker.catalog.header import read_header
from regtrack.tracker.execution.local.reports import read_reports
from regtrack.tracker.model.names import parse_selection
from regtrack.tracker.model.signatures import parse_signature
from tests.support.servers import Server
from tests.support.world import SIGNATURE, WORK, with_header

FUZZ = settings(max_examples=int(os.environ.get("REGTRACK_FUZZ_EXAMPLES", 150)))
KEYS = 'affected = { cpu = ">=2.10,<2.13" }', 'oracle = ["eager"]', "limits = { graphs = 2 }"
KEYS += 'env = { A = "1" }', "timeout = 5", 'needs = ["cuda", "torch>=2.9"]', 'args = ["-x"]'
ISSUE = """# `f` fails with RuntimeError: size u0 is unknown

```python
>>> import torch
>>> x = torch.ones(3, device="cuda:0").cuda()
```
```
import torch
class T(TestCase):
    def test_it(self, device):
        try: print(torch.compile(f, dynamic=True)(torch.ones(1).to('cuda')))
        except Exception as error: print(error)
```
Run `TORCH_LOGS=+dynamo python a.py --n 3 <<EOF`. PyTorch version: 2.9.0.dev20250715+cu129

    Traceback (most recent call last):
      File "a.py", line 1, in <module>
    torch._dynamo.exc.UserError: INTERNAL ASSERT FAILED at "a.cpp":3, please report a bug. No u0.
"""
DIFF = (
    "diff --git a/torch/a.py b/torch/a.py\n--- a/torch/a.py\n+++ b/torch/a.py\n@@ -1 +1 @@\n"
    "-a\n+b\n"
)
EVENTS = (
    '{"started": true, "torch": {"version": "2.9", "file": "a"}, "inputs": {"a": "b"}}\n'
    '{"chain": [{"type": "E", "message": "m", "frames": [["a.py", 1, "f"]]}], "ended": 1.5}\n'
    '{"measurements": {"graphs": 1}, "asides": [{"kind": "caught", "chain": []}]}\n'
)
PAGE = (
    '<html><base href="http://127.0.0.1:1/x/"><a'
    ' href="torch-2.9.0%2Bcpu-py3-none-any.whl#sha256=ab" data-yanked>'
    "torch-2.9.0+cpu-py3-none-any.whl</a><!-- c -->"
    '<a href="//127.0.0.1:1/torch-2.10.0-cp311-cp311-linux_x86_64.whl">u</a>'
)
ODD = [
    *"\0\r\n\t\f\\'\"`[](){}<>=#%.,:-+*|\ufeff\u2028\u0663",
    "9" * 5000,
    "1e999",
    "nan",
    "(" * 300,
]
PARSERS = {
    "header": (with_header(WORK, SIGNATURE, *KEYS), lambda text: read_header(text, "a.py")),
    "issue": (ISSUE, lambda text: make_draft(Report([text], "a"), ()).source([])),
    "script": (WORK, lambda text: make_draft(Report([text], "a", is_script=True), ()).source([])),
    "diff": (DIFF, lambda text: parse_diff(text, "a.diff")),
    "release": ("2.10..2.14.1+cu130", parse_selection),
    "day": ("2026-06-01..nightly", parse_selection),
    "signature": (r"ValueError:size u\d{1,3}(a|b)+", parse_signature),
    "report": (EVENTS, lambda text: read_reports([text], 1)),
}


@st.composite
def mangled(draw, text):
    for _ in range(draw(st.integers(1, 4))):
        start, source = (draw(st.integers(0, len(text))) for _ in range(2))
        new = st.sampled_from(["", text[source : source + 30], *ODD]) | st.text(max_size=4)
        text = text[:start] + draw(new) + text[start + draw(st.integers(0, 12)) :]
    return text


def survives(parse, text):
    faulthandler.dump_traceback_later(120, exit=True, file=2)
    try:
        with suppress(RegtrackError):
            parse(text)
    finally:
        faulthandler.cancel_dump_traceback_later()


@pytest.mark.parametrize("name", PARSERS)
def test_text(name):
    sample, parse = PARSERS[name]
    assert parse(sample)
    FUZZ(given(mangled(sample))(lambda text: survives(parse, text)))()


class Pages(Server):
    page = PAGE

    def answer(self, path, headers, method):
        return 200, {"Content-Type": "text/html"}, self.page.encode()


def test_index_pages():
    server = Pages()

    def parse(text):
        server.page = text
        return list_wheels(server.url)

    try:
        assert parse(PAGE.replace(" data-yanked", ""))
        FUZZ(given(mangled(PAGE))(lambda text: survives(parse, text)))()
    finally:
        server.close()
