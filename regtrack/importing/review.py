"""Reading imported code for what it needs, and for ways in which it hides its bug."""

import ast
import sys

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
}


def imported(tree: ast.AST) -> set[str]:
    names = {a.name for node in ast.walk(tree) if isinstance(node, ast.Import) for a in node.names}
    names |= {
        n.module
        for n in ast.walk(tree)
        if isinstance(n, ast.ImportFrom) and n.module and not n.level
    }
    return {name.partition(".")[0] for name in names}


def other_packages(tree: ast.AST) -> list[str]:
    others = imported(tree) - sys.stdlib_module_names - _IN_EVERY_BUILD
    plausible = (
        name for name in others if name.isascii() and name[0].isalnum() and name[-1].isalnum()
    )
    return sorted(_DISTRIBUTIONS.get(name, name) for name in plausible)


def _can_fail(tree: ast.AST) -> bool:
    for node in ast.walk(tree):
        called = ast.unparse(node.func) if isinstance(node, ast.Call) else ""
        if (
            isinstance(node, ast.Assert | ast.Raise)
            or "assert" in called
            or called.endswith("exit")
        ):
            return True
    return False


def silent_failures(tree: ast.Module, *, raises: bool) -> list[str]:
    """Why it may exit 0 despite the bug. `raises` says that the report shows an error."""
    warnings = [
        f"Line {node.lineno} catches the error and goes on, so the script exits 0 despite the"
        " bug. Remove the try/except, or add `raise`."
        for node in ast.walk(tree)
        if isinstance(node, ast.ExceptHandler)
        and not _can_fail(node)
        and "ImportError" not in ast.unparse(node.type or node)[:60]
    ]
    used = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}
    definitions = [s for s in tree.body if isinstance(s, ast.FunctionDef | ast.ClassDef)]
    calls = [
        ast.unparse(n.func)
        for s in tree.body
        if s not in definitions
        for n in ast.walk(s)
        if isinstance(n, ast.Call)
    ]
    if not any(call.endswith(("main", "run_tests")) for call in calls):
        warnings += [
            f"{node.name} is never called, so the script can never fail in it. Add a call at the"
            f" end, or run it with pytest as FILE.py::{node.name}."
            for node in definitions
            if node.name not in used
            and (node.name.lower().startswith(("test", "main")) or not calls)
        ]
    if not raises and not warnings and not _can_fail(tree):
        warnings.append(
            "The script checks nothing, so it can never fail on a wrong result. Add"
            " torch.testing.assert_close(compiled_result, eager_result)."
        )
    return warnings
