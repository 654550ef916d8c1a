"""Which paths of PyTorch's repository reach a wheel, and how."""

from collections.abc import Mapping

Changes = Mapping[str, bytes | None]  # "torch/..." to its new content, or None to delete it

# Links to these keep the loader's relative search paths pointing into the real environment.
BINARY_FOLDERS = ("lib", "bin", "include", "share")
_COMPILED_FOLDERS = (
    "aten/ c10/ caffe2/ cmake/ third_party/ torchgen/ tools/autograd/ torch/csrc/ torch/headeronly/"
    " torch/lib/ torch/include/ torch/bin/ torch/share/"
)
TRITON_PIN = ".ci/docker/ci_commit_pins/triton"


def needs_rebuild(path: str) -> bool:
    """Whether a change to this path of the PyTorch repository reaches a wheel only by building."""
    if path.endswith((".md", ".rst")) or "/test/" in path:
        return False
    prefixes = (*_COMPILED_FOLDERS.split(), TRITON_PIN)
    return path.startswith(prefixes) or path in ("CMakeLists.txt", "torch/CMakeLists.txt")


def is_packaged(path: str) -> bool:
    """Whether the path is part of the Python tree that an overlay can change."""
    return (
        can_overlay(path) and not needs_rebuild(path) and not path.endswith((".md", ".in", ".pyi"))
    )


def can_overlay(path: str) -> bool:
    parts = path.split("/")
    return (
        len(parts) > 1
        and parts[0] == "torch"
        and ".." not in parts
        and parts[1] not in BINARY_FOLDERS
    )
