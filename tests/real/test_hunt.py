"""`hunt` and `vet` on real torch."""

import json

import pytest

from tests.real.test_hooks import as_diff, torch_folder

pytestmark = pytest.mark.real
BUILD = ("--torch", "2.12.1", "--device", "cpu")


def patch(root, real, name, changes):
    file = root / name
    text = file.read_text()
    for old, new in changes.items():
        assert old in text
        text = text.replace(old, new, 1)
    return real.write("change.diff", as_diff(root, {file: text}))


@pytest.mark.slow
def test_a_hunt_reports_a_cause_once_and_tells_which_operators_work(real):
    words = ("hunt", *BUILD, "--op", "roll", "--op", "unbind", "--op", "sin", "--budget", 90)
    findings = real.json(*words)["findings"]
    # Drawn programs may find other causes too, such as in the backward of a slice.
    (roll,) = [each for each in findings if "[in roll]" in each["failure"]]
    assert (roll["kind"], roll["operators"]) == ("guard", ["roll"])
    assert real.outcomes(roll["script"], *BUILD, "--plain") == ["bug"]
    assert "[in roll]" not in str(real.json(*words[:-1], 30)["findings"])
    (build,) = json.loads(real.run("export", "--operators", "--format", "json").stdout)["builds"]
    assert set(build["operators"]["sin"].values()) == {"pass"}
    assert (
        build["operators"]["unbind"]["aot_eager"] == "the rank or the number of its results is data"
    )


@pytest.mark.parametrize(
    ("new", "verdict"),
    [("min(n, m)", {"no cure"}), pytest.param("n", {"partial", "harmful"}, marks=pytest.mark.slow)],
)
def test_a_patch_that_only_looks_right_is_rejected(real, new, verdict):
    lines = "    k = {}\n\n    if compute_q:"
    changes = {lines.format("min(m, n)"): lines.format(new)}
    diff = patch(torch_folder(real), real, "_meta_registrations.py", changes)
    found = real.json("vet", "repro_qr_unbacked_rows", *BUILD, "--patch", diff, code=1)
    assert found["verdict"] in verdict


SHAPES = "torch.fx.experimental.symbolic_shapes"
IS_EMPTY = "modulo by zero\n    if a.numel() == 0:"
UNASKED = f"modulo by zero\n    if {SHAPES}.guard_or_false(a.numel() == 0):"
START = "(size - shifts[0]) % size"
FLAT = """modulo by zero
    if not dims:
        flat = a.flatten()
        places = torch.arange(flat.numel(), device=a.device) - shifts[0]
        return flat[places % torch.sym_max(flat.numel(), 1)].view(a.shape)
    if a.numel() == 0:"""
SUM = "if self.numel() == 0:\n        return torch.sum(torch.exp(self), dim, keepdim).log()"
NO_KEEPDIM = f"""if {SHAPES}.guard_or_true(self.numel() == 0):
        return torch.sum(torch.exp(self), dim).log()"""
SHUFFLES = "    if input.numel() == 0 or (\n        device_hint"
TAKES = "not (self.numel() == 0 and index.numel() != 0)"
REFS, NN, METAS = "_refs/__init__.py", "_refs/nn/functional/__init__.py", "_meta_registrations.py"
WRONG = {
    "only-flat": ("roll", REFS, {IS_EMPTY: FLAT}),
    "no-modulo": ("roll", REFS, {IS_EMPTY: UNASKED, START: "size - shifts[0]"}),
    "no-keepdim": ("logsumexp", REFS, {SUM: NO_KEEPDIM}),
    "never-empty": (
        "channel_shuffle",
        NN,
        {SHUFFLES: f"    torch._check(input.numel() != 0)\n{SHUFFLES}"},
    ),
    "always-empty": (
        "channel_shuffle",
        NN,
        {
            SHUFFLES: SHUFFLES.replace(
                "input.numel() == 0", f"{SHAPES}.guard_or_true(input.numel() == 0)"
            )
        },
    ),
}
RIGHT = {
    "roll": (
        "roll",
        REFS,
        {IS_EMPTY: UNASKED, START: "(size - shifts[0]) % torch.sym_max(size, 1)"},
    ),
    "take": ("take", METAS, {TAKES: "(self.numel() != 0) | (index.numel() == 0)"}),
}


def vetted(real, operator, name, changes, *more):
    diff = patch(torch_folder(real, "2.16.0"), real, name, changes)
    words = ("--torch", "2.16.0", "--device", "cpu", "--patch", diff, *more)
    return real.json("vet", f"repro_{operator}_unbacked", *words, code=None)


@pytest.mark.slow
@pytest.mark.parametrize("name", WRONG)
def test_a_wrong_patch_that_cures_its_repro_fails_a_sibling(real, name):
    found = vetted(real, *WRONG[name], "--budget", 60)
    assert found["verdict"] in ("partial", "harmful")
    assert "bug" in [each["after"] for each in found["siblings"]]


@pytest.mark.slow
@pytest.mark.parametrize("name", RIGHT)
def test_a_right_patch_is_whole(real, name):
    found = vetted(real, *RIGHT[name])
    assert found["verdict"] == "whole", found
