"""`regtrack exec`: any command in a build."""

from pathlib import Path

from regtrack.builds.layers import Layers
from regtrack.builds.uv import UvRefusal
from regtrack.execution.local.attached import run_attached
from regtrack.model.build import Build
from regtrack.model.request import Variant
from regtrack.support.errors import InputError


def execute(home: Path, layers: Layers, build: Build, variant: Variant, command: list[str]) -> int:
    if not command:
        raise InputError("No command was given.", "Put it after --.")
    try:
        layer = str(layers.folder(build, variant.packages)) if variant.packages else ""
    except UvRefusal as error:
        cause = (
            f"{', '.join(variant.packages)} cannot be installed beside torch {build.version}:"
            f" {error}"
        )
        raise InputError(cause, "Check the name, or choose another version.") from error
    return run_attached(home, build, variant, layer, command)
