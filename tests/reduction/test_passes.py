"""The edits that `reduce` tries, without any trial."""

import ast

from regtrack.reduction.isolating import functions_alone
from regtrack.reduction.script import Script
from regtrack.reduction.tidying import applied

MODEL = """
import torch
from torch import nn
torch._dynamo.config.capture_scalar_outputs = True

class Head(nn.Module):
    def __init__(self):
        super().__init__()
        self.mix, self.scale, self.blocks = nn.Linear(3, 3), 2, make_blocks()

    def forward(self, rows):
        rows = self.mix(rows) * self.scale
        for block in self.blocks:
            rows = block(rows)
        return rows.cumsum(0)

def make_blocks():
    return [{}]

torch.compile(Head(), fullgraph=True)(torch.randn(2, 3))
""".format("nn.Tanh(), " * 150)


def test_the_parts_of_a_function_are_compiled_alone_on_what_was_recorded():
    tensor = {"kind": "Tensor", "shape": [2, 3], "dtype": "torch.float32", "device": "cpu"}
    known = dict.fromkeys(
        ("rows", "self.mix(rows)", "rows.cumsum(0)"), tensor | {"requires_grad": False}
    )
    known |= {"self.mix": {"layer": "torch.nn.Linear(3, 3)"}, "self.scale": {"literal": "2"}}
    texts = map(ast.unparse, Script(MODEL).expressions)
    script = Script(MODEL, {str(n): known.get(text) for n, text in enumerate(texts)})
    first, last = (applied(script, edit, thorough=True).source for edit in functions_alone(script))
    assert "mix = torch.nn.Linear(3, 3)" in first and "mix(rows) * 2\n    return rows" in first
    assert [line for line in last.splitlines() if line] == [
        "import torch",
        "torch._dynamo.config.capture_scalar_outputs = True",
        "def head(rows):",
        "    return rows.cumsum(0)",
        "rows = torch.randn(2, 3)",
        "torch.compile(head, fullgraph=True)(rows)",
    ]


def test_what_a_branch_that_never_runs_would_read_is_still_recorded():
    source = "def pick(rows, count):\n    return max([0], key=lambda i: i if 1 else count + late)\n"
    script, values = Script(source + "    late = 1\npick(2, 7)"), {}
    record = lambda number, value: values.setdefault(str(number), {"is": value}) and value  # noqa: E731
    exec(script.marked(), {"__record__": record})
    captured = Script(script.source, values).captured
    assert {node.id: value for node, value in captured.items()} == {"count": {"is": 7}}
