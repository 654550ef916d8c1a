"""Real trials, on one release that has the founding bugs and one that does not."""

from pathlib import Path

import pytest

from regtrack.tracker.catalog.folders import Catalog
from tests.support.world import ROOT, with_header

pytestmark = pytest.mark.real
AFFECTED, FIXED = ("--torch", "2.12.1", "--device", "cpu"), ("--torch", "2.14.1", "--device", "cpu")
CONTRACTS = Path(__file__).with_name("contracts")
TRANSPOSE = "repro_dtensor_t_strided_shard"
BRING_BACK = """import torch
from torch.distributed.tensor import DTensor
strategies = DTensor._op_dispatcher.sharding_propagator.op_single_dim_strategy_funcs
strategies[torch.ops.aten.t.default].allow_unbacked_sharding = None
"""
PICKS_ISA = """import torch
from torch._inductor.cpu_vec_isa import pick_vec_isa
print("picked", pick_vec_isa(), pick_vec_isa().build_arch_flags(), torch.ones(2).sum())
"""
SUITE = """
import pytest, torch
class TestIt:
    def test_fails(self):
        torch.testing.assert_close(torch.ones(1), torch.zeros(1))
    def test_passes(self):
        assert torch.ones(1).item() == 1
    @pytest.mark.skip
    def test_skipped(self):
        pass
"""


def assert_all_pass(real, *arguments):
    for result in real.results(*arguments):
        assert result["outcome"] == "pass", real.run("log", result["trial"]).stdout


def test_the_lazy_isa_probe_picks_what_torch_would(real):
    assert_all_pass(real, CONTRACTS / "isa.py", *FIXED)


@pytest.mark.slow
def test_watching_symbols_keeps_no_tensor_for_the_garbage_collector(real):
    script = """
        import torch
        torch._dynamo.config.capture_dynamic_output_shape_ops = True
        def f(x):
            nz = torch.nonzero(x)
            squared = nz * nz
        torch.compile(f, fullgraph=True, backend="aot_eager")(torch.randn(1, 1, 1, 1))
    """
    assert_all_pass(real, real.write("a.py", script), "--torch", "2.9.1", "--device", "cpu")


def test_the_oracle_tells_rounding_from_wrong_numbers(real):
    assert_all_pass(real, CONTRACTS / "closeness.py", *FIXED)


@pytest.mark.slow
def test_a_plain_trial_has_the_real_torch_and_picks_the_same_isa(real):
    script = real.write("isa.py", PICKS_ISA)
    runs = [real.results(script, *AFFECTED, *flags)[0] for flags in ([], ["--plain"])]
    assert [result["outcome"] for result in runs] == ["pass", "pass"]
    hooked, plain = (real.run("log", r["trial"]).stdout.partition("picked")[2] for r in runs)
    assert hooked.strip() and hooked == plain


def test_the_founding_bugs_show_and_the_fixes_cure_them(real):
    results = real.results("--tag", "founding", "--compare-fixes", *AFFECTED)
    pairs = {
        s["repro"]: (s["outcome"], p["outcome"])
        for s, p in zip(results[::2], results[1::2], strict=True)
    }
    assert pairs.pop(TRANSPOSE) == ("other", "other")
    assert list(pairs.values()) == [("bug", "pass")] * 3
    stored = real.json("log", results[0]["trial"])
    assert (
        stored["details"]["torch_version"].startswith("2.12.1")
        and len(stored["build"]["git"]) == 40
    )


@pytest.mark.slow
def test_they_are_gone_on_the_fixed_release_where_no_fix_is_needed(real):
    assert_all_pass(
        real,
        *ROOT.glob("repros/repro_dtensor_*.py"),
        "repro_unbacked_fallback",
        "repro_bucketing_hinted_unbacked",
        CONTRACTS / "unchanged.py",
        *FIXED,
    )


@pytest.mark.parametrize("name", ["fallback", "bucketing", "to_local"])
@pytest.mark.slow
def test_the_contract_of_each_fix(real, name):
    assert_all_pass(real, CONTRACTS / f"{name}.py", "--fixes", *AFFECTED)


def test_the_fixes_for_today_cure_their_repros(real):
    headers = {repro.name: repro.header for repro in Catalog([]).all(pytest.fail)}
    names = [name for name, header in headers.items() if header.fixes and "hunt" in header.tags]
    assert len(names) >= 10
    results = real.results(*names, CONTRACTS / "too_few_values.py", "--fixes", *FIXED)
    assert {each["repro"]: each["failure"] for each in results if each["outcome"] != "pass"} == {}
    assert_all_pass(real, CONTRACTS / "stand_ins.py", *FIXED)


@pytest.mark.slow
def test_compile_caches_are_kept_apart(real):
    assert_all_pass(real, CONTRACTS / "caches.py", *AFFECTED)


@pytest.mark.slow
def test_a_transplant_can_bring_a_new_setting(real):
    assert_all_pass(real, CONTRACTS / "new_setting.py", *AFFECTED)


@pytest.mark.slow
def test_the_transpose_bug_brought_back_is_seen_and_cured(real):
    head, _, body = (ROOT / "repros" / f"{TRANSPOSE}.py").read_text().partition("# ///\n")
    stock = real.write("stock.py", f"{head}# ///\n{BRING_BACK}{body}")
    patched = real.write(
        "patched.py", f"{head}# ///\n{BRING_BACK}import fixes; fixes.apply()\n{body}"
    )
    assert real.outcomes(stock, patched, *FIXED) == ["bug", "pass"]


def test_forked_trials_draw_different_numbers(real):
    draw = "import numpy, torch; print(torch.rand(1).item(), numpy.random.rand())"
    results = real.results(*(real.write(f"r{n}.py", draw) for n in range(3)), *AFFECTED)
    assert {result["mode"] for result in results} == {"warm"}
    drawn = [real.run("log", result["trial"]).stdout.split()[-2:] for result in results]
    assert len({number for pair in drawn for number in pair}) == 6


@pytest.mark.slow
def test_only_an_ordinary_compile_starts_with_inductors_patterns(real):
    script = """import sys, torch
{}
print(any(name.endswith("fx_passes.pad_mm") for name in vars(sys)["modules"]))
assert torch.compile(lambda x: x.view(-1))(torch.ones(2, 2)).numel() == 4
"""
    settings = ("", "torch.set_default_dtype(torch.float64)")
    files = [real.write(f"p{n}.py", script.format(line)) for n, line in enumerate(settings)]
    results = real.results(*files, *AFFECTED)
    assert {(result["mode"], result["outcome"]) for result in results} == {("warm", "pass")}
    said = [real.run("log", result["trial"]).stdout.split()[-1] for result in results]
    assert said == ["True", "False"]


@pytest.mark.slow
def test_two_gloo_ranks_are_judged_by_the_first_failure(real):
    body = """
        import torch, torch.distributed as dist
        dist.init_process_group("gloo")
        total = torch.ones(1)
        dist.all_reduce(total)
        if dist.get_rank() == 1:
            raise ValueError(f"the sum is {total.item()}")
        dist.all_reduce(total)
    """
    script = real.write("ranks.py", with_header(body, "ranks = 2"))
    (result,) = real.results(script, *AFFECTED)
    assert (result["outcome"], result["failure"]) == ("bug", "ValueError: the sum is 2.0")


@pytest.mark.slow
def test_pytest_nodes(real):
    suite = real.write("test_suite.py", SUITE)
    nodes = [f"{suite}::TestIt::test_{name}" for name in ("fails", "passes", "skipped", "absent")]
    assert real.outcomes(*nodes, *AFFECTED) == ["bug", "pass", "skip", "skip"]


@pytest.mark.slow
def test_a_missing_compiler_is_an_error_and_no_outcome(real):
    real.env["CXX"] = str(real.folder / "no-compiler")
    real.repro("mine", "import torch\ntorch.compile(lambda t: t.sin() + 1)(torch.ones(3))")
    assert "g++" in real.refuses("run", "mine", *AFFECTED, code=3)
    assert real.json("show", "mine")["trials"] == []


GENERATED = """
import torch
from torch.testing._internal.common_device_type import instantiate_device_type_tests
from torch.testing._internal.common_utils import TestCase, parametrize
class TestSizes(TestCase):
    @parametrize("count", [1, 2])
    def test_count(self, device, count):
        self.assertEqual(torch.ones(count, device=device).sum(), 1)
    def test_count_nothing(self, device):
        pass
instantiate_device_type_tests(TestSizes, globals())
"""


def test_a_generated_test_is_named_as_it_is_written(real):
    file = real.write("test_sizes.py", GENERATED)
    (result,) = real.results(f"{file}::TestSizes::test_count", *FIXED)
    assert [(test["name"], test["outcome"]) for test in result["tests"]] == [
        ("TestSizesCPU::test_count_count_1_cpu", "pass"),
        ("TestSizesCPU::test_count_count_2_cpu", "bug"),
    ]


def test_a_sweep_of_a_report_that_is_fixed(real):
    script = (ROOT / "repros/repro_add_tensor_alpha.py").read_text().rpartition("# ///")[2]
    real.write("reports/1.md", f"It crashes.\n```python{script}```\nPyTorch version: 2.12.1")
    range_ = ("--start", "2.12.1", "--end", "2.13.0")
    (issue,) = real.json("sweep", "reports", *range_, "--budget", "1", "--trust")["issues"]
    assert (issue["finding"], [*issue["outcomes"].values()]) == ("fixed", ["bug", "pass"])
