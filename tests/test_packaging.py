"""The built wheel works outside the checkout."""

import subprocess
import zipfile

from uv import find_uv_bin

from tests.support.world import ROOT


def test_the_wheel_holds_all_that_it_needs_under_two_names(world):
    subprocess.run([find_uv_bin(), "build", "-q", "--wheel", "-o", world.folder, ROOT], check=True)
    with zipfile.ZipFile(next(world.folder.glob("regtrack-*.whl"))) as wheel:
        wheel.extractall(site := world.folder / "site")
    assert {path.name for path in site.iterdir() if "-info" not in path.name} == {
        "regtrack",
        "fixes",
    }
    assert "Batch = TypedDict(" in (site / "regtrack/documents.pyi").read_text()
    world.env["PYTHONPATH"] = str(site)
    world.release("2.12.0")
    assert world.json("show", "repro_unbacked_fallback")["path"].startswith(str(site))
    assert world.outcomes("repro_unbacked_fallback", "--fixes") == ["other"]
    assert "repro_unbacked_fallback" in world.run("export", "--format", "html").stdout
