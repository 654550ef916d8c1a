"""The search for a smaller script, with a judge that reads the source and runs nothing."""

from regtrack.tools.reduce.passes.engine import Engine, Judge
from regtrack.tools.scripts.script import Script

SOURCE = "\n".join(
    ["import lib", *(f"lib.step({n})" for n in range(8)), "lib.guard()", "lib.crash()"]
)


def shrunk(passes_on_good):
    kept = []
    judge = Judge(
        shows_bug=lambda script: {} if "lib.crash()" in script.source else None,
        passes_on_good=lambda script: passes_on_good(script.source),
        kept=kept.append,
        stopped=lambda: False,
    )
    engine = Engine(Script(SOURCE), judge)
    engine.work()
    assert all(passes_on_good(script.source) for script in kept)
    return engine.versions[-1].source.split()


def test_it_keeps_only_what_the_bug_needs():
    assert shrunk(lambda source: True) == ["import", "lib", "lib.crash()"]


def test_a_step_that_the_good_build_objects_to_is_taken_back():
    assert shrunk(lambda source: "lib.guard()" in source) == [
        "import",
        "lib",
        "lib.guard()",
        "lib.crash()",
    ]
