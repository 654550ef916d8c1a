"""The edits that `reduce` tries, without any trial."""

import ast

import pytest

from regtrack.tools.reduce.passes.as_test import guards, upstream_file, upstream_tests
from regtrack.tools.reduce.passes.cutting import parameters, trimming
from regtrack.tools.reduce.passes.graphs import graph_scripts
from regtrack.tools.reduce.passes.inlining import functions, modules, results, stacks, variables
from regtrack.tools.reduce.passes.isolating import functions_alone
from regtrack.tools.reduce.passes.plain import compared_with_eager
from regtrack.tools.reduce.passes.polishing import polished
from regtrack.tools.reduce.passes.tidying import applied
from regtrack.tools.reduce.passes.values import batches
from regtrack.tools.scripts.script import Script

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


def test_polishing_leaves_what_a_person_would_write():
    source = """
def blend(t):
    weight_2 = t * 2
    size, size_2 = 1, 2
    return weight_2 + size + size_2
import torch
net, t = (blend, torch.randn(2))
torch.compile(net)(t)
"""
    assert [line for line in polished(Script(source)).splitlines() if line] == [
        "import torch",
        "def blend(t):",
        "    weight = t * 2",
        "    size = 1",
        "    size_2 = 2",
        "    return weight + size + size_2",
        "t = torch.randn(2)",
        "torch.compile(blend)(t)",
    ]


def test_a_batch_becomes_tensors_like_the_recorded_ones():
    source = (
        "import torch\nfrom data import loader\nfor ids, count in loader():\n    ids.add(count)"
    )
    ids = {"kind": "Tensor", "shape": [2], "dtype": "torch.int64", "device": "cpu"}
    known = {"ids": ids | {"requires_grad": False, "values": [4, 9]}}
    known["count"] = {"kind": "int", "literal": "3"}
    texts = map(ast.unparse, Script(source).expressions)
    script = Script(source, {str(n): known.get(text) for n, text in enumerate(texts)})
    (edit,) = batches(script)
    assert applied(script, edit, thorough=True).source.splitlines() == [
        "import torch",
        "count = 3",
        "ids = torch.tensor([4, 9])",
        "ids.add(count)",
    ]


def test_a_graph_is_written_as_a_function_with_its_inputs():
    code = """
def forward(self, L_self_modules_fc_parameters_weight_: torch.Tensor):
    l_self_modules_fc_parameters_weight_ = L_self_modules_fc_parameters_weight_
    flip = l_self_modules_fc_parameters_weight_.flip(0);  l_self_modules_fc_parameters_weight_ = None
    return (flip,)
"""  # noqa: E501
    weight = {"kind": "Tensor", "shape": [9], "dtype": "torch.float32", "device": "cpu"}
    inputs = {
        "L_self_modules_fc_parameters_weight_": weight | {"requires_grad": False, "dynamic": [0]}
    }
    (source,) = graph_scripts(Script("torch.compile(model, dynamic=True)"), code, inputs)
    assert [line for line in source.splitlines() if line] == [
        "import torch",
        "def graph(fc_weight):",
        "    flip = fc_weight.flip(0)",
        "    return (flip,)",
        "fc_weight = torch.randn(9)",
        "torch._dynamo.maybe_mark_dynamic(fc_weight, 0)",
        "torch.compile(graph, dynamic=True)(fc_weight)",
    ]


def test_a_test_for_upstream_is_generic_in_its_device_and_compares_with_eager():
    source = """
import torch
torch._dynamo.config.capture_scalar_outputs = True
def work(t): return t[: t.sum().item()]
torch.compile(work)(torch.ones(2))
"""
    first = next(upstream_tests(Script(source), "slice", "cpu"))
    assert (
        "@torch._dynamo.config.patch('capture_scalar_outputs', True)\n    def test_slice" in first
    )
    assert "args = (torch.ones(2, device=device),)" in first
    assert "self.assertEqual(torch.compile(work)(*args), work(*args))" in first
    assert upstream_file(source) == "test/inductor/test_unbacked_symints.py"


def test_a_test_runs_what_the_script_keeps_under_its_main_guard():
    script = Script("import torch\nif __name__ == '__main__':\n    torch.work()")
    for source in guards(script, "a", "2.9.0", "why"):
        assert "__main__" not in source and "torch.work()" in source
    assert all(source.count("__main__") == 1 for source in upstream_tests(script, "a", "cpu"))


def test_a_random_input_stays_outside_and_a_lower_backend_stays():
    script = Script(
        "import torch\nx = torch.randn(2)\ndef f():\n    return x + 1\n"
        "torch.compile(f, backend='aot_eager', dynamic=True)()"
    )
    edits = [*variables(script), *trimming(script)]
    made = [each.source for edit in edits if (each := applied(script, edit, thorough=False))]
    assert any("dynamic" not in source for source in made)
    assert all("x = torch.randn" in source and "aot_eager" in source for source in made)


def test_a_pasted_test_hides_no_class_and_runs_only_where_it_can():
    script = Script("import torch\nx = torch.randn(3).cuda()\ntorch.compile(abs)(x.to('cuda'))")
    generic, *literal = upstream_tests(script, "lost_sign", "cuda")
    assert "class TestLostSignRegression(" in generic and "_inductor.test_case" in generic
    assert "cuda" not in generic and ".to(device)" in generic
    assert all("only_for=('cuda',)" in source for source in literal)


def test_a_compiled_lambda_is_called_as_a_whole_in_eager():
    script = Script("import torch\ntorch.compile(lambda x: x * 2)(torch.ones(2))")
    assert "expected = (lambda x: x * 2)(y)" in next(
        compared_with_eager(script, 2, gradients=False)
    )
    assert "grad((lambda x: x * 2)(y)" in next(compared_with_eager(script, 2, gradients=True))


@pytest.mark.parametrize(
    ("edits", "before", "after"),
    [
        (functions, "def f(a):\n    return a + 1\nprint(f(2))", "print(2 + 1)"),
        (variables, "a = 1\nprint(a)\na = 2\nprint(a)", "print(1)\na = 2\nprint(a)"),
        (
            parameters,
            "def f(a, b):\n    return a\ng = f\ng(1, 2)",
            "def f(a):\n    return a\ng = f\ng(1)",
        ),
        (
            results,
            "def f():\n    return 1, 2\na, b = f()\nprint(b)",
            "def f():\n    return 2\nb = f()\nprint(b)",
        ),
        (
            stacks,
            "layers = [abs, int]\nfor each in layers:\n    each(1)",
            "layers = abs\neach = layers\neach(1)",
        ),
        (
            modules,
            "class Net:\n    def __init__(self):\n        self.n = 1\n"
            "    def forward(self, x):\n        return x + self.n\nprint(Net()(2))",
            "n = 1\ndef net(x):\n    return x + n\nprint(net(2))",
        ),
    ],
)
def test_each_pass_offers_its_edit(edits, before, after):
    script = Script(before)
    made = [applied(script, edit, thorough=False) for edit in edits(script)]
    assert ast.unparse(ast.parse(after)) in [each.source for each in made if each]
