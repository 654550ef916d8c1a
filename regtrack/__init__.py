"""Run, track and bisect PyTorch compiler bugs. This package never imports torch."""

# Nothing is imported until it is asked for, so that the program can take over Ctrl-C at once.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from regtrack.api import Session
    from regtrack.support.errors import InputError, NoAnswerError, RegtrackError, ToolError
    from regtrack.support.progress import Progress

    __version__: str

__all__ = ["InputError", "NoAnswerError", "Progress", "RegtrackError", "Session", "ToolError"]
_HOMES = {"Session": "api", "Progress": "support.progress", "__version__": "support.resources"}


def __getattr__(name: str) -> object:
    if name not in (*__all__, "__version__"):
        raise AttributeError(f"module 'regtrack' has no attribute {name!r}")
    import importlib

    module = importlib.import_module(f"regtrack.{_HOMES.get(name, 'support.errors')}")
    return getattr(module, "VERSION" if name == "__version__" else name)
