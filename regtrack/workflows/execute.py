"""`regtrack exec`: any command in a build."""

from collections.abc import Sequence
from dataclasses import dataclass

from regtrack.builds.layers import Layers
from regtrack.builds.provider import Provider
from regtrack.builds.uv import UvRefusal
from regtrack.execution.local.attached import run_attached
from regtrack.model.build import Build
from regtrack.model.options import TrialOptions
from regtrack.support.errors import InputError
from regtrack.support.settings import Settings
from regtrack.trials.finder import Finder
from regtrack.trials.requests import variant_of
from regtrack.workflows.patches import Patches


@dataclass(frozen=True)
class Shell:
    """Runs a user's command with a build's Python first on its path. Nothing is stored."""

    settings: Settings
    finder: Finder
    provider: Provider
    layers: Layers
    patches: Patches

    def execute(
        self,
        command: list[str],
        torch: str | None,
        patch: str | None,
        revert: str | None,
        options: TrialOptions,
    ) -> int:
        if not command:
            raise InputError("No command was given.", "Put it after --.")
        variant = variant_of(self.settings, options)
        lay = self.patches.layer(patch, revert)
        with self.provider.use(self.finder.one(torch)) as stock:
            build = lay(stock) if lay else stock
            layer = self._layer(build, variant.packages)
            return run_attached(self.settings.home, build, variant, layer, command)

    def _layer(self, build: Build, packages: Sequence[str]) -> str:
        try:
            return str(self.layers.folder(build, packages)) if packages else ""
        except UvRefusal as error:
            names = ", ".join(packages)
            cause = f"{names} cannot be installed beside torch {build.version}: {error}"
            raise InputError(cause, "Check the name, or choose another version.") from error
