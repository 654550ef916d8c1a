"""The kind of failure that a report is about, from its title and its author's own sentences."""

import re

from regtrack.tracker.model.header import SymptomName
from regtrack.tracker.model.signatures import Signature

_WORDS: dict[SymptomName, str] = {
    "hang": r"\bhangs?\b|\bhanging|\bhung\b|deadlock|infinite loop"
    r"|never (finish|return|end|complete)|\b(stuck|freezes)\b",
    "crash": r"core dumped|kernel (dies|died)|segfault|segmentation fault|\bSIG[A-Z]{3,4}\b"
    r"|double free|heap corruption",
    "slowdown": r"slower|slowdown|\bslow\b"
    r"|perf(ormance)? (regression|drop|degradation)|times as long",
    "wrong-value": r"\bwrong|incorrect|mismatch|\bdiffer(s|ent|ence|ences|ing)?\b|disagree|diverg"
    r"|inconsisten|discrepan|miscompil|silent|correctness|accuracy|\bnans?\b|\bgap\b|\bstale\b"
    r"|corrupt|garbage|\bdrifts?\b|shares? memory|\balias"
    r"|(other|unexpected) (number|value|result|output)"
    r"|(not|n't) (match|equal|the same|close)",
    "error": r"\b(errors?|exceptions?|rais(e[sd]?|ing)|throws?|thrown|traceback|crash(es|ed)?)\b"
    r"|(fails?|failed|unable|cannot|can't|does not|doesn't)"
    r" (to |be )?(compile|export|trace|lower)",
}
# "No error is raised", "the absolute error", and the headings of PyTorch's issue form.
_NOT_AN_ERROR = re.compile(
    r"(?im)\b(no|not|nothing|without|never|\w+n't)\b[^.\n]{0,25}\b(rais|throw|error|exception|crash)\w*"
    r"( (is|was|gets) \w+| an? \w+)?|\b(abs\w*|rel\w*|max\w*|numerical|rounding|large) errors?"
    r"|^#+ .{0,3}(error logs|describe the bug).*"
)
_ENVIRONMENT = re.compile(r"(?ims)^(#+ *versions|collecting environment|PyTorch version:).*")
_OUTPUT = re.compile(r"(?ms)^\s*(```|~~~).*?^\s*\1|^    .*?$")
_COMPARES = re.compile(r"allclose|\.equal\(|\.abs\(\)\.max\(|isnan|assert_close")


def _named_in(text: str) -> list[SymptomName]:
    errors_only = _NOT_AN_ERROR.sub("", text)
    return [
        name
        for name, words in _WORDS.items()
        if re.search(words, errors_only if name == "error" else text, re.I)
    ]


def said(title: str, prose: str, code: str) -> SymptomName | None:
    """What the words say. None where they say nothing, or several things, and nothing decides."""
    if in_title := _named_in(title):
        # "Wrong dtype causes an error" ends in the error.
        about_both = in_title == ["wrong-value", "error"] and "silent" not in title.lower()
        return "error" if about_both else in_title[0]
    sentences = _OUTPUT.sub("", _ENVIRONMENT.sub("", prose))
    found = _named_in(sentences)
    if len(found) == 1:
        return found[0]
    return "wrong-value" if "wrong-value" in found and _COMPARES.search(code) else None


def of_signature(signature: Signature) -> SymptomName:
    if signature.type.startswith("SIG"):
        return "crash"
    return "wrong-value" if signature.is_of_values else "error"
