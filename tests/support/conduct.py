"""Scripts whose outcome depends on what they asked and compiled, with the right one on a CPU."""

_START = "import sys\nimport torch\n"
_COMPILES = "torch.compile(lambda t: t + 1, backend='eager')(torch.ones(1))\n"
_SCRIPTS = {
    "fails_after_a_gpu_branch": (
        "def check(where):\n"
        f"    {_COMPILES}"
        "    assert where != 'cpu'\n"
        "if torch.cuda.is_available():\n    check('cuda')\ncheck('cpu')",
        "bug",
    ),
    "exits_after_its_tests": (
        "import unittest\nclass Case(unittest.TestCase):\n    def test_it(self): pass\n"
        "unittest.main(exit=False)\nsys.exit(1)",
        "bug",
    ),
    "wants_two_gpus": (f"if torch.cuda.device_count() >= 2:\n    {_COMPILES}", "skip"),
    "keeps_the_answer": (f"found = torch.cuda.is_available()\nif found:\n    {_COMPILES}", "skip"),
    "asks_through_a_helper": (
        f"def ready(): return torch.cuda.is_available()\nif ready():\n    {_COMPILES}",
        "skip",
    ),
    "asserts_a_gpu": ("assert torch.cuda.is_available()", "skip"),
    "leaves_without_a_gpu": ("if not torch.cuda.is_available():\n    sys.exit(1)", "skip"),
    "falls_back": (f"where = 'cuda' if torch.cuda.is_available() else 'cpu'\n{_COMPILES}", "pass"),
    "only_speaks_of_gpus": ("words = 'torch.cuda.is_available() on cuda'", "pass"),
    "reads_an_error_from_a_future": (
        "from concurrent.futures import ThreadPoolExecutor\n"
        "with ThreadPoolExecutor() as pool:\n"
        "    assert pool.submit(lambda: 1 / 0).exception()",
        "pass",
    ),
}
SCRIPTS = {name: (_START + body, outcome) for name, (body, outcome) in _SCRIPTS.items()}
OWN_NAMES = ("check", "where", "found", "ready", "words", "pool", "t")

# As much of torch as these scripts touch.
STAND_IN = {
    "torch/__init__.py": """
from . import cuda
from .version import __version__
from .core import work
def ones(count): return count
def compile(model, backend=None):
    from ._dynamo.output_graph import OutputGraph
    OutputGraph()
    return model
class _C:
    class _dynamo:
        class eval_frame:
            def set_eval_frame(callback): pass
""",
    "torch/cuda.py": "def is_available(): return False\ndef device_count(): return 0\n",
    "torch/_dynamo/__init__.py": "",
    "torch/_dynamo/eval_frame.py": "def skip_code(code): pass",
    "torch/_dynamo/output_graph.py": "class OutputGraph:\n    def __init__(self): pass",
    "torch/fx/__init__.py": "",
    "torch/fx/_symbolic_trace.py": "class Tracer:\n    def __init__(self): pass",
}
