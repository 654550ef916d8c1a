"""Reading imported code for what it needs, and for ways in which it hides its bug."""

import ast
import re
import sys

from regtrack.model.header import Oracle
from regtrack.model.script import called, can_fail, imported, swallows
from regtrack.model.signatures import Signature

_DISTRIBUTIONS = {
    "PIL": "pillow",
    "cv2": "opencv-python-headless",
    "sklearn": "scikit-learn",
    "skimage": "scikit-image",
    "yaml": "pyyaml",
}
_IN_EVERY_BUILD = {
    "torch",
    "functorch",
    "torchgen",
    "numpy",
    "sympy",
    "triton",
    "typing_extensions",
    "pytest",  # installed when a trial needs them
    "expecttest",
}


def other_packages(tree: ast.AST) -> list[str]:
    others = imported(tree) - sys.stdlib_module_names - _IN_EVERY_BUILD
    plausible = (
        name for name in others if name.isascii() and name[0].isalnum() and name[-1].isalnum()
    )
    return sorted(_DISTRIBUTIONS.get(name, name) for name in plausible)


_COMPILES = re.compile(r"\bcompile\b|\bexport\b|_dynamo\.optimize|self\.common\(")
_LOGS = re.compile(
    r"(?i)suppress_errors|WON'T CONVERT|hit config\.|(recompile|cache.size).limit|(falls?|falling"
    r"|fell) ?back to eager"
)


def choose_oracles(
    tree: ast.Module, code: str, text: str, signature: Signature | None
) -> dict[Oracle, str]:
    """Those that the script needs in order to fail, each with the reason."""
    chosen: dict[Oracle, str] = {}
    catches, checks = swallows(tree), can_fail(tree)
    prints = any(called(node) == "print" for node in ast.walk(tree))
    of_values = signature is None or signature.type == "AssertionError"
    if _COMPILES.search(code) and (
        catches or (of_values and not checks) or (signature is None and prints)
    ):
        chosen["eager"] = "it compares each compiled call with eager"
    if catches:
        chosen["caught"] = "the script catches errors and goes on"
    if _LOGS.search(text):
        chosen["logged"] = "torch may only log the failure"
    return chosen


def uncalled(tree: ast.Module) -> list[ast.FunctionDef]:
    """In a script that only defines things, the functions that nothing uses. Tests run anyway."""
    definitions = ast.FunctionDef | ast.ClassDef | ast.Import | ast.ImportFrom
    used = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}
    functions = [s for s in tree.body if isinstance(s, ast.FunctionDef) and s.name not in used]
    acts = any(
        called(n) not in ("", "get", "is_available", "manual_seed")
        for s in tree.body
        if not isinstance(s, definitions)
        for n in ast.walk(s)
    )
    tests = any(
        isinstance(n, ast.FunctionDef) and n.name.startswith("test") for n in ast.walk(tree)
    )
    return [f for f in functions if not tests and (not acts or f.name == "main")]
