"""The graphs and code that torch generates, made comparable between two runs."""

import difflib
import re
from collections.abc import Sequence

_NUMBERED = re.compile(
    r"\b(buf|tmp|arg|primals_|tangents_|s|u|ks|x|in_ptr|out_ptr|in_out_ptr)(\d+)(?:_1)?\b"
)
_NOISE = (
    (r"(?m)^\s*(#(?!include|pragma|if|else|endif|define)|(from \S+ )?import ).*\n|^\s*\n", ""),
    (r"(?s)\n(def (get_args|benchmark_compiled_module)|if __name__ ==).*", "\n"),
    (r";  [\w =]+ = None", ""),
    (r"(?:/[\w.+@-]+){2,}", "PATH"),
    (r"0x[0-9a-f]+|\b\d{12,}\b", "ADDRESS"),
)


def normalised(text: str) -> str:
    """Less comments, imports and paths, and with generated names numbered as they first appear."""
    for pattern, replacement in _NOISE:
        text = re.sub(pattern, replacement, text)
    numbers: dict[str, dict[str, int]] = {}

    def renumber(found: re.Match[str]) -> str:
        known = numbers.setdefault(found[1], {})
        return f"{found[1]}{known.setdefault(found[2], len(known))}"

    return _NUMBERED.sub(renumber, text)


def _lines(texts: Sequence[str]) -> list[str]:
    lines = []
    for number, text in enumerate(texts, 1):
        lines += [f"# number {number}", *normalised(text).splitlines()]
    return lines


def code_diff(old: Sequence[str], new: Sequence[str], labels: tuple[str, str]) -> str:
    """A unified diff of all that two runs generated."""
    return "\n".join(difflib.unified_diff(_lines(old), _lines(new), *labels, lineterm="", n=2))
