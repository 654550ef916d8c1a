"""`explain`, on a stand-in torch whose differences are known."""

from textwrap import dedent

import pytest

from regtrack import Session
from regtrack.tools.explain.suspects import traced_alike
from regtrack.tracker.grafting.modules import Module
from regtrack.tracker.model.observation import Observation
from tests.support.world import ROOT, SIGNATURE, WORK

CORE = """
    from . import shapes
    class Base:
        def size(self): return 1
    class Lowering(Base):
        def size(self): return {size}
    def decoy(): return {decoy}
    def work():
        decoy()
        if Lowering().size() + shapes.rank() < 4:
            raise ValueError("size u3 is unknown")
"""
# What no transplant of Python can change, as if it were compiled.
IS_NEWER = "'torch-2.10' in str(__import__('os').listdir(__file__[:-14]))"
# The names that `explain` counts compiled graphs by.
COUNTERS = {
    "torch/_dynamo/__init__.py": "",
    "torch/_dynamo/utils.py": "counters = {'graph_break': {'item() is not supported': 1}}",
    "torch/_dynamo/output_graph.py": "class OutputGraph:\n    def call_user_compiler(self): pass",
    "torch/_dynamo/convert_frame.py": 'counters = {}  # ["frames"]["total"] ["frames"]["ok"]',
    "torch/_dynamo/symbolic_convert.py": '# _stats("graph_break")',
    "torch/_dynamo/backends/__init__.py": "",
    "torch/_dynamo/backends/common.py": 'counters = {}  # ["not_ok"]',
    "torch/export/__init__.py": "",
    "torch/export/_trace.py": "def _produce_aten_artifact(): pass",
    "torch/_functorch/__init__.py": "",
    "torch/_functorch/aot_autograd.py": "def create_aot_state(): pass",
    "torch/_inductor/__init__.py": "",
    "torch/_inductor/graph.py": "class GraphLowering:\n    def compile_to_module(self): pass",
}


@pytest.fixture(autouse=True)
def _repro(world):
    world.repro("mine", WORK, SIGNATURE)


def release(world, version, **modules):
    files = {f"torch/{name}.py": dedent(text) for name, text in modules.items()}
    world.release(version, files=COUNTERS | files)


@pytest.mark.parametrize("mode", [[], ["--cold"]], ids=["warm", "cold"])
def test_a_cure_across_files_is_proven_and_saved_as_a_patch(world, mode):
    release(world, "2.9.0", core=CORE.format(size=1, decoy=1), shapes="def rank():\n    return 1\n")
    release(
        world,
        "2.10.0",
        core=CORE.format(size="super().size() + 1", decoy=2),
        shapes="import math\nfrom .fresh import TWO\n"
        "def rank():\n    def inner(): return helper()\n"
        " "
        " "
        " "
        " return inner()\ndef helper(): return math.floor(TWO)\n",
        fresh="TWO = 2\nUNUSED = 3\n",
    )
    found = world.json("explain", "mine", *mode)
    assert found["proven"] and found["reverse"] == "bug" and found["differing"] == 3
    assert sorted((f["file"], f["name"]) for f in found["functions"]) == [
        ("torch/core.py", "Lowering.size"),
        ("torch/shapes.py", "rank"),
    ]
    assert "UNUSED" not in found["diff"]
    assert world.outcomes("mine", "--torch", "2.9", "--patch", found["patch"]) == ["pass"]
    assert "stored bisection" in world.run("explain", "mine").stderr


def test_a_namesake_of_an_attribute_neither_breaks_the_cure_nor_joins_it(world):
    core = """
        def size(): {}
        def work():
            {}
            if size() < 2:
                raise ValueError("size u3 is unknown")
    """
    release(world, "2.9.0", core=core.format("return 1", "pass"))
    release(
        world,
        "2.10.0",
        core=core.format(
            "from .buffer import Buffer; return Buffer().size(2)",
            "from .writer import Writer; Writer().numerator()",
        ),
        buffer="class Buffer:\n    def size(self, n): return n.numerator\n",
        writer="from .buffer import Buffer\nclass Writer(Buffer):\n    def numerator(self): pass\n",
    )
    found = world.json("explain", "mine")
    assert [function["name"] for function in found["functions"]] == ["size"]
    assert [helper["name"] for helper in found["helpers"]] == ["Buffer"]


@pytest.mark.parametrize("more", ["1", "Base().rank()"])
def test_a_new_override_does_not_come_along_with_a_caller(world, more):
    core = """
        class Base:
            def rank(self): return 1
        class Lazy(Base):
            {}
        def work():
            lazy = Lazy()
            if lazy.rank() + {} < 2:
                raise ValueError("size u3 is unknown")
    """
    release(world, "2.9.0", core=core.format("pass", 0))
    override = "def __init__(self): self.n = 1\n            def rank(self): return self.n"
    release(world, "2.10.0", core=core.format(override, more))
    found = world.json("explain", "mine")
    assert [each["name"] for each in found["functions"] + found["helpers"]] == ["work"]


def test_an_import_inside_a_function_stays_there(world):
    """At the top of the older file it would be circular."""
    core = """
        {}
        def work():
            from .shapes import RANK
            if RANK < {}:
                raise ValueError("size u3 is unknown")
    """
    release(world, "2.9.0", core=core.format("", 2), shapes="from .core import work\nRANK = 1")
    release(world, "2.10.0", core=core.format("from .shapes import RANK", 1), shapes="RANK = 1")
    found = world.json("explain", "mine")
    assert found["proven"] and found["helpers"] == []


def test_a_template_of_a_class_is_found_with_the_function_that_needs_it(world):
    core = """
        class Cache:
            template = "assert n < {}, 'expected an int argument'"
            def load(self, n): exec(self.template)
        def size(): return {}
        def work():
            Cache().load(size())
            if size() < 2:
                raise ValueError("size u3 is unknown")
    """
    release(world, "2.9.0", core=core.format(2, 1))
    release(world, "2.10.0", core=core.format(3, 2))
    found = world.json("explain", "mine")
    assert found["proven"]
    assert {each["name"] for each in found["functions"]} == {"size", "Cache.template"}


def test_a_function_that_moved_goes_back_to_its_file_in_the_reverse(world):
    """Where neither file has it, the run fails in a third way."""
    core = """
        TABLE = {}
        def register(rank):
            return lambda function: TABLE.__setitem__(rank, function)
        def work():
            from . import metas, fakes
            if TABLE[max(TABLE)]() < 2:
                raise ValueError("size u3 is unknown")
    """
    bare, size = "from .core import register\n", "@register({0})\ndef size(): return {0}\n"
    release(world, "2.9.0", core=core, metas=bare + size.format(1), fakes=bare)
    release(world, "2.10.0", core=core, metas=bare, fakes=bare + size.format(2))
    found = world.json("explain", "mine")
    assert found["proven"] and found["functions"] == [{"file": "torch/fakes.py", "name": "size"}]


@pytest.mark.parametrize(
    ("graphs", "stages", "alike"),
    [
        (["a"], {"AOTAutograd": 1}, True),
        (["b"], {"AOTAutograd": 1}, False),
        (["a"], {"AOTAutograd": 0}, False),
        (None, {"Inductor": 1}, True),
        (None, {"AOTAutograd": 1}, False),
    ],
)
def test_dynamo_is_a_remote_suspect_once_a_later_stage_got_the_same_graphs(graphs, stages, alike):
    bug = graphs and Observation(graphs=graphs)
    assert traced_alike(bug, Observation(graphs=["a"], stages=stages)) == alike


def test_a_new_attribute_of_an_old_class_comes_along(world):
    core = """
        from .shapes import Shape
        def work():
            if {} < 2:
                raise ValueError("size u3 is unknown")
    """
    release(world, "2.9.0", core=core.format(1), shapes="class Shape:\n    OLD = 1\n")
    shapes = "class Shape:\n    OLD = 1\n    RANK = 2\n"
    release(world, "2.10.0", core=core.format("Shape.RANK"), shapes=shapes)
    assert [helper["name"] for helper in world.json("explain", "mine")["helpers"]] == ["Shape.RANK"]


def test_a_pass_through_another_kind_of_graph_break_is_no_proof(world):
    core = """
        from ._dynamo.utils import counters
        def supported(): return {}
        def trace(): return {}
        def work():
            if trace() == "new" and not supported():
                counters["graph_break"] = {{"the tracer is broken": 1}}
            elif trace() == "old":
                raise ValueError("size u3 is unknown")
    """
    release(world, "2.9.0", core=core.format(IS_NEWER, '"old"'))
    release(world, "2.10.0", core=core.format(IS_NEWER, '"new"'))
    found = world.json("explain", "mine", code=1)
    assert not found["proven"] and found["patch"] is None
    assert found["functions"][0]["name"] == "trace"
    assert "the tracer is broken" in " ".join(found["notes"])


def test_when_time_runs_out_the_suspects_are_printed(world):
    def core(number):
        steps = "".join(f"def step{n}(): return {number}\n" for n in range(60))
        calls = "".join(f"    step{n}()\n" for n in range(60))
        return (
            f"{steps}def work():\n{calls}    __import__('time').sleep(0.3)\n    if {IS_NEWER}:"
            " raise ValueError('size u3')"
        )

    release(world, "2.9.0", core=core(0))
    release(world, "2.10.0", core=core(1))
    refused = world.run("explain", "mine", "--budget", "1", code=1)
    assert "ran out in the bisection" in refused.stderr
    world.run("bisect", "mine")
    report = world.run("explain", "mine", "--budget", "2", code=1).stdout
    assert "Unproven" in report and "Time ran out" in report and "1. `step" in report


def test_without_a_transition_there_is_nothing_to_explain(world):
    world.history("bug", "bug")
    assert "never passes" in world.refuses("explain", "mine", code=1)


@pytest.mark.parametrize(
    ("old", "new", "named"),
    [
        ("def check(n):\n    assert n > 3\n", "def check(n):\n    pass\n", "check"),
        (
            "def check(n):\n    assert n > 3\n",
            "from typing import overload as _overload\n@_overload\ndef check(n: int): ...\n"
            "def check(n):\n    pass\n",
            "check",
        ),
        ("LEAST = 4\ndef check(n):\n    assert n > LEAST\n", None, "LEAST"),
    ],
    ids=["assertion", "behind an overload", "default"],
)
def test_removed_assertions_and_changed_defaults_are_found(world, session, old, new, named):
    core = "from .shapes import check\ndef work(): check(1)"
    release(world, "2.9.0", core=core, shapes=old)
    release(world, "2.10.0", core=core, shapes=new or old.replace("4", "0"))
    found = session.explain("mine", signature="AssertionError")
    assert found["proven"] and [function["name"] for function in found["functions"]] == [named]


def test_a_patch_keeps_only_the_hunks_it_needs_and_becomes_a_fix(world, session):
    core = """
        def work(odd=False):
            if odd:
                return {}
            size = 1
            size += 0
            size *= 1
            if size < {}:
                raise ValueError("size u3 is unknown")
    """
    release(world, "2.9.0", core=core.format("'kept'", 2))
    release(world, "2.10.0", core=core.format("'dropped'", 1))
    release(world, "2.11.0", core="def work(): return 'rewritten'")
    found = session.explain("mine", start="2.9", end="2.10")
    assert found["proven"] and "dropped" not in found["diff"]
    (world.folder / "cures").mkdir()
    session.make_fix(found["patch"], torch="2.9", output="cures/size.py")
    batch = Session(fixes=["cures"]).run("mine", torch=["2.9", "2.10", "2.11"], fixes=True)
    ends = [
        (result["outcome"], fix["status"])
        for result in batch["results"]
        for fix in result["fix_status"]
        if fix["name"] == "size"
    ]
    assert ends[:2] == [("pass", "applied"), ("pass", "not needed")]
    assert ends[2][1] == "incompatible"


def test_changed_lines_that_the_repro_runs_are_tried_before_those_it_skips(world):
    """By their words, 40 others are likelier than `cause`."""

    def core(new):
        unknown = "if size: raise ValueError('size u3 is unknown')" if new else "pass"
        decoys = "".join(
            f"def size_unknown{n}(size=0):\n    if size:\n        {unknown}\n" for n in range(40)
        )
        calls = "".join(f"    size_unknown{n}()\n" for n in range(40))
        return (
            f"{decoys}def cause():\n    n = {1 + new}\n    n += 0\n    return n\n"
            f"def work():\n{calls}    if cause() < 2:\n"
            "        raise ValueError('size u3 is unknown')\n"
        )

    release(world, "2.9.0", core=core(False))
    release(world, "2.10.0", core=core(True))
    done = world.run("explain", "mine")
    assert "1 function with changes that only the repro meets" in done.stderr
    assert "Proven" in done.stdout and "`cause`" in done.stdout


def test_a_kept_outline_gives_the_same_units_and_a_damaged_one_is_made_again(tmp_path):
    text = (ROOT / "regtrack/tracker/grafting/modules.py").read_text()
    parsed, kept = Module(text), tmp_path / "kept"
    for content in (None, None, b"\xc1"):
        for path in kept.iterdir() if content else ():
            path.write_bytes(content)
        again = Module(text, kept)
        assert (again.units, again.docstring_end) == (parsed.units, parsed.docstring_end)
    assert [path.stat().st_size > 100 for path in kept.iterdir()] == [True]


@pytest.mark.parametrize(
    ("asks", "verdict"), [("guard_bool", "compiled code"), ("bool_", "unproven")]
)
def test_a_guard_that_no_python_asked_for_is_laid_to_compiled_code(world, asks, verdict):
    core = f"""
        from .fx.experimental.sym_node import {asks}
        def work():
            known = {{}}
            {IS_NEWER} or {asks}()
    """
    node = """
        def guard_bool(): raise ValueError("size u3 is unknown")
        def bool_(): guard_bool()
    """
    for version, known in (("2.9.0", 1), ("2.10.0", 2)):
        release(world, version, core=core.format(known), **{"fx/experimental/sym_node": node})
    assert world.json("explain", "mine", code=1)["verdict"] == verdict


def test_half_of_a_swap_is_never_a_patch(world):
    core = """
        def work(size=3, is_parameter=False):
            {}
            raise ValueError("size u3 is unknown")
    """
    static = "if is_parameter and size > 1:\n                return 'kept static'\n            "
    between = "size = size + 0\n            size = size * 1\n            "
    dynamic = "if size > {} or is_parameter:\n                return 'made dynamic'\n            "
    release(world, "2.9.0", core=core.format(static + between + dynamic.format(5)))
    release(world, "2.10.0", core=core.format(dynamic.format(2) + between + static))
    found = world.json("explain", "mine")
    world.repro("static", "import inspect, torch\nassert 'static' in inspect.getsource(torch.work)")
    assert world.outcomes("static", "--torch", "2.9", "--patch", found["patch"]) == ["pass"]


def test_a_keyword_that_is_renamed_along_three_functions_is_assembled(world):
    core = """
        from .shapes import middle
        def work():
            if not middle({0}=True):
                raise ValueError("size u3 is unknown")
    """
    shapes = "from .leaf import inner\ndef middle({0}):\n    return inner(**dict({0}={0}))\n"
    leaf = "def inner(**given):\n    return given.get({!r})\n"
    for version, name, read in (("2.9.0", "hint", "none"), ("2.10.0", "size_hint", "size_hint")):
        release(
            world,
            version,
            core=core.format(name),
            shapes=shapes.format(name),
            leaf=leaf.format(read),
        )
    found = world.json("explain", "mine")
    assert found["proven"] and {f["name"] for f in found["functions"]} == {
        "work",
        "middle",
        "inner",
    }


def test_without_a_proof_the_suspects_changes_are_shown(world):
    core = "def work():\n    size = {}\n    if not {}:\n        raise ValueError('size u3')\n"
    release(world, "2.9.0", core=core.format(1, IS_NEWER))
    release(world, "2.10.0", core=core.format(2, IS_NEWER))
    assert "-    size = 1\n+    size = 2" in world.run("explain", "mine", code=1).stdout


def test_one_entry_of_a_table_cures_where_the_whole_table_does_not_fit(world):
    core = """
        import torch.shapes
        {}
        def work():
            if not CHECKS["put"]():
                raise ValueError("size u3 is unknown")
    """
    old = 'CHECKS = {\n            "put": bool,\n        }'
    new = (
        "def is_safe(): return True\n        CHECKS = {\n"
        '            "mm": getattr(torch.shapes, "native"),\n            "put": is_safe,\n        }'
    )
    release(world, "2.9.0", core=core.format(old), shapes="")
    release(world, "2.10.0", core=core.format(new), shapes="globals().update(native=1)")
    found = world.json("explain", "mine")
    assert found["proven"] and "is_safe" in found["diff"] and "native" not in found["diff"]


def test_the_search_goes_on_after_a_cure_that_fails_its_checks(world):
    core = """
        from .shapes import rank
        def work(size=3):
            size += rank()
            {}
            if size < 5:
                raise ValueError("size u3 is unknown")
    """
    rank = "def rank(): return {}"
    unsound = "size = size + 2 if size else unknown_name"
    release(world, "2.9.0", core=core.format("pass"), shapes=rank.format(0))
    release(world, "2.10.0", core=core.format(unsound), shapes=rank.format(2))
    found = world.json("explain", "mine", code=None)
    assert (found["verdict"], [f["name"] for f in found["functions"]]) == ("cures", ["rank"])


def test_a_cure_that_the_budget_left_unchecked_is_not_offered(world):
    core = """
        def work():
            if "overlays" in __file__:  # only the patch itself is slow, and not its graft
                __import__("time").sleep(5)
            if {} < 5:
                raise ValueError("size u3 is unknown")
    """
    release(world, "2.9.0", core=core.format(3))
    release(world, "2.10.0", core=core.format(5))
    world.run("bisect", "mine")
    found = world.json("explain", "mine", "--budget", 5, "--jobs", 1, code=1)
    assert (found["verdict"], found["diff"]) == ("unproven", None)
    assert "work seems to cure it, but the budget ran out before it was checked." in found["notes"]


def test_a_cure_of_the_reduced_script_must_pass_the_original_more_than_once(world):
    """Behind the bug, the older build has another that shows on every second run."""
    core = "def work():\n    if {}:\n        raise ValueError('size u3 is unknown')\n"
    release(world, "2.9.0", core=core.format(True))
    release(world, "2.10.0", core=core.format(False))
    behind = dedent(f"""
        if torch.__version__ == "2.9.0":
            with open({str(world.outside / "runs")!r}, "ab", buffering=0) as runs:
                runs.write(b".")
                if runs.tell() % 2 == 0:
                    raise KeyError
    """)
    world.repro("mine", WORK + "unused = 1\n" * 50 + behind, SIGNATURE)
    found = world.json("explain", "mine", code=1)
    assert found["patch"] is None
    assert (
        "They cure the reduced script, but the original is still other with them." in found["notes"]
    )
