"""`regtrack exec`: any command in a build."""

from collections.abc import Sequence

from regtrack.support.errors import InputError
from regtrack.tracker.bench.bench import Bench
from regtrack.tracker.bench.requests import variant_of
from regtrack.tracker.builds.uv import UvRefusal
from regtrack.tracker.execution.local.attached import run_attached
from regtrack.tracker.model.build import Build
from regtrack.tracker.model.options import word
from regtrack.tracker.run.options import ExecOptions


def execute(bench: Bench, command: list[str], options: ExecOptions) -> int:
    """Run a command with a build's Python first on its path. Nothing is stored."""
    if not command:
        raise InputError("No command was given.", "Put it after --.")
    variant = variant_of(bench.settings, options)
    lay = bench.patches.layer(word(options["patch"]), word(options["revert"]))
    with bench.provider.use(bench.finder.one(word(options["torch"]))) as stock:
        build = lay(stock) if lay else stock
        layer = _layer(bench, build, variant.packages)
        return run_attached(bench.settings.home, build, variant, layer, command)


def _layer(bench: Bench, build: Build, packages: Sequence[str]) -> str:
    try:
        return str(bench.layers.folder(build, packages)) if packages else ""
    except UvRefusal as error:
        names = ", ".join(packages)
        cause = f"{names} cannot be installed beside torch {build.version}: {error}"
        raise InputError(cause, "Check the name, or choose another version.") from error
