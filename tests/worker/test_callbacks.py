"""Which of a script's functions torch might call."""

import ast

import pytest

from regtrack.worker.oracles.callbacks import callback_lines


@pytest.mark.parametrize(
    ("rest", "is_callback"),
    [
        ("first()", False),
        ("def main():\n    first()\nmain()", False),
        ("torch.compile(f, backend=first)", True),
        ("torch.compile(lambda: first())", True),
        ("def f():\n    first()\ntorch.compile(f)", True),
        ("def g():\n    first()\n@torch.compile\ndef f():\n    g()", True),
        ("class Net:\n    def forward(self):\n        first()", True),
    ],
)
def test_only_what_the_top_level_alone_calls_is_no_callback(rest, is_callback):
    tree = ast.parse(f"def first():\n    pass\n{rest}")
    assert (2 in callback_lines(tree, is_main=True)) == is_callback
    assert 2 in callback_lines(tree, is_main=False)
