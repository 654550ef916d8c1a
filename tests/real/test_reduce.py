"""`reduce` on real torch."""

import pytest

from benchmarks.projects import PROJECTS, unpack

pytestmark = pytest.mark.real

CALLED_TEST = """
    import torch

    def test_scaled_sum():
        scale = lambda t, gain: t.exp().add(t, alpha=gain - 0.5)
        torch.compile(scale, backend="eager", fullgraph=True)(torch.randn(3), torch.tensor(3.0))

    if __name__ == "__main__":
        test_scaled_sum()
"""


@pytest.mark.slow
def test_a_reduced_script_and_its_test_fail_under_plain_python(real):
    builds = ("--torch", "2.12.1", "--good", "2.13.0")
    found = real.json("reduce", real.write("a.py", CALLED_TEST), *builds, "--as-test")
    assert found["standalone"] and found["test"]["upstream_file"] == "test/dynamo/test_repros.py"
    assert found["lines_after"] <= 5
    assert "instantiate_device_type_tests" in (real.folder / found["file"]).read_text()
    script = real.write("b.py", found["source"])
    with real.start("exec", "--torch", "2.12.1", "python", script) as process:
        assert "PendingUnbackedSymbolNotFound" in process.communicate()[1]
    assert process.returncode == 1


@pytest.mark.slow
def test_a_guard_needs_only_pytest(real):
    builds = ("--torch", "2.12.1", "--good", "2.13.0")
    found = real.json("reduce", real.write("a.py", CALLED_TEST), *builds, "--as-guard")
    for version, summary in (("2.12.1", "1 xfailed"), ("2.13.0", "1 passed")):
        command = ["--with", "pytest", "--", "python", "-m", "pytest", "-q", found["file"]]
        assert summary in real.run("exec", "--torch", version, *command).stdout


@pytest.mark.slow
@pytest.mark.parametrize("name", PROJECTS)
def test_a_project_becomes_one_short_file(real, name):
    failing, good, flags = PROJECTS[name]
    asked = [*unpack(name, real.folder), "--torch", failing, "--good", good, *flags]
    found = real.json("reduce", *asked)
    assert found["standalone"] and found["lines_after"] <= 25
