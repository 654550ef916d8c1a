"""The types of what `Session` returns, which is what --json prints: a TypedDict for each result.

Each is made from the struct of the same name, whose comments explain the keys. For type checkers,
building the package writes the same text to documents.pyi.
"""

from typing import Any

from regtrack.typed_dicts import source

exec(source(), globals())


def __getattr__(name: str) -> Any:
    raise AttributeError(f"regtrack has no result called {name!r}")
