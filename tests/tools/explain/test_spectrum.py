"""Which changed functions the lines that ran point to."""

import pytest

from regtrack.tools.explain.spectrum import Part, Spectrum, TracedBuild
from regtrack.tracker.grafting.modules import Place, Tree
from regtrack.tracker.grafting.transplant import Donor

FILE = "torch/core.py"
FUNCTION = "def {name}(x):\n    if x > {limit}:\n        return x + {step}\n    return x\n"
CHANGES = {"unrun": (0, 2), "common": (0, 2), "asks": (5, 1), "acts": (0, 2)}
# Of each function's four lines, those that the repro ran and those that a plain program ran.
RAN = {
    "unrun": ((2, 4), (2, 4)),
    "common": ((2, 3), (2, 3)),
    "asks": ((2, 4), ()),
    "acts": ((2, 3), (2, 4)),
}


@pytest.fixture
def spectrum(tmp_path):
    def side(name, numbers):
        file = tmp_path / name / FILE
        file.parent.mkdir(parents=True)
        texts = (FUNCTION.format(name=n, limit=a, step=b) for n, (a, b) in numbers.items())
        file.write_text("".join(texts))
        repro, control = (
            {FILE: [4 * place + line for place, ran in enumerate(RAN.values()) for line in ran[n]]}
            for n in (0, 1)
        )
        return TracedBuild(Tree(tmp_path / name), repro, control)

    failing, passing = side("old", dict.fromkeys(CHANGES, (0, 1))), side("new", CHANGES)
    places = [Place(FILE, name) for name in CHANGES]
    return Spectrum(Donor(passing.tree, failing.tree, {}), failing, passing, places)


def test_a_change_is_sorted_by_what_it_does_in_the_repro_alone(spectrum):
    parts = [spectrum.part(Place(FILE, name)) for name in CHANGES]
    assert parts == [Part.NONE, Part.COMMON, Part.ASKS, Part.ACTS]


def test_what_only_the_repro_runs_goes_first(spectrum):
    ranked = spectrum.reranked([Place(FILE, name) for name in CHANGES])
    assert [place.name for place in ranked] == ["acts", "asks", "common", "unrun"]
