"""`ablate` and `workaround`, on a stand-in torch whose `compile` only looks at its backend."""

import random

import pytest

from regtrack.tools.workaround.disabling import disablings
from regtrack.tracker.catalog.repro import load_repro

COMPILER = """
import random
from .version import __version__
ORDER = ["eager", "aot_eager", "aot_eager_decomp_partition", "inductor"]
def compile(model, backend="inductor", **options):
    def compiled():
        if ORDER.index(backend) >= ORDER.index({lowest!r}) and random.random() < {rate}:
            return "wrong"
        return model()
    return compiled
"""
CALL = "import torch\nif torch.compile(list)(): raise ValueError('it differs')"


def ablated(world, session, script, lowest, rate=1, **options):
    world.release("2.12.0", files={"torch/__init__.py": COMPILER.format(lowest=lowest, rate=rate)})
    return session.ablate(world.write("a.py", script), torch="2.12", **options)


@pytest.mark.parametrize(
    ("lowest", "layer"),
    [("eager", "dynamo"), ("aot_eager", "aot_autograd"), ("inductor", "inductor")],
)
def test_the_lowest_backend_that_fails_names_the_layer(world, session, lowest, layer):
    found = ablated(world, session, CALL, lowest)
    assert (found["layer"], found["backend"], found["workarounds"]) == (layer, lowest, [])


def test_a_compiled_reference_keeps_its_backend(world, session):
    script = """
        import torch
        if torch.compile(list)() != torch.compile(list, backend="eager")():
            raise ValueError("it differs")
    """
    assert ablated(world, session, script, "inductor")["layer"] == "inductor"


def test_the_children_of_a_script_are_reached(world, session):
    script = f"import subprocess, sys\nsubprocess.run([sys.executable, '-c', {CALL!r}], check=True)"
    assert ablated(world, session, script, "aot_eager")["layer"] == "aot_autograd"


def test_so_are_children_that_only_its_own_module_starts(world, session):
    start = f"import subprocess, sys\nsubprocess.run([sys.executable, '-c', {CALL!r}], check=True)"
    world.write("starter.py", start)
    assert ablated(world, session, "import starter", "aot_eager")["layer"] == "aot_autograd"


def test_a_flaky_bug_is_not_put_in_a_higher_layer(world, session):
    count = str(world.write("outside/count", ""))
    every_other = f"import torch\nf = open({count!r}, 'a'); f.write('x'); f.flush()\n"
    script = every_other + "if torch.compile(list)() and f.tell() % 2: raise ValueError('odd')"
    found = ablated(world, type(session)(jobs=1), script, "eager")
    assert found["layer"] == "dynamo" and found["flaky"]


def test_no_layer_is_named_when_the_budget_runs_out(world, session):
    found = ablated(world, session, CALL, "inductor", budget=0.01)
    assert found["layer"] is None and "budget" in found["notes"][0]


def test_the_smallest_function_is_disabled_first(world):
    layers = "class Net:\n    def forward(self):\n        pass\ndef helper():\n    pass\n"
    file = str(world.write("net/layers.py", layers))
    repro = load_repro(world.write("main.py", "import net.layers"))
    first, second = disablings(repro, [(file, 3, 9), (file, 5, 2)], [], is_fullgraph=False)
    assert "net.layers.helper = torch.compiler.disable(net.layers.helper)" in first.code
    assert "from net.layers import Net" in second.code


def test_every_rung_draws_the_inputs_that_showed_the_bug(world, session):
    script = f"""
        import random, torch
        with open({str(world.outside / "draws")!r}, "a") as file:
            print(random.random(), file=file)
        if torch.compile(list)(): raise ValueError("it differs")
    """
    found = ablated(world, session, script, "eager")
    shown = str(random.Random(found["seed"]).random())
    assert (world.outside / "draws").read_text().split().count(shown) >= 4
