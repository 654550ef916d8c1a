"""From one trial's raw failure to its outcome, under the signature in force."""

import re

from regtrack.model.failures import MISMATCH, Aside, Failure, Link, Outcome
from regtrack.model.signatures import ANY, Signature

RULES = 3  # raise when `judge` changes, so that cached outcomes are worked out again

_LOST_ERROR = Signature(MISMATCH, "the call differs from eager")
_NO_GPU = re.compile(
    r"Torch not compiled with CUDA enabled|Found no NVIDIA driver|No (CUDA|HIP) GPUs are available"
    r"|no CUDA-capable device|NVIDIA driver on your system is too old|invalid device ordinal"
    r"|CUDA driver version is insufficient|PyTorch is not linked with support for (cuda|mps|xpu)"
    r"|ProcessGroupNCCL is only supported with GPUs|doesn't have NCCL built in"
    r"|Cannot access accelerator device when none is available|not compiled with XPU enabled"
    r"|no kernel image is available for execution|0 active drivers"
)
_NO_ATTRIBUTE = re.compile(
    r"module 'torch[\w.]*' has no attribute|torch[\w.]* does not exist"
    r"|'_OpNamespace'.* has no attribute"
)
_NO_MEMORY = re.compile(r"out of memory|can't allocate memory|std::bad_alloc", re.I)
_NO_NETWORK = {"ConnectionError", "URLError", "gaierror", "ConnectError", "LocalEntryNotFoundError"}
_NO_INPUT = {"FileNotFoundError", "NotADirectoryError", "PermissionError", "EOFError"}
_COMPILER = re.compile(r"/torch/(_dynamo|_inductor|_functorch|_export|fx)/")
_NO_FILE = re.compile(
    r"^The provided filename .* does not exist|^open file failed because of errno"
    r"|^unable to open file <|^File .* cannot be opened|open file failed with strerror"
    r"|^\[Errno (18|30|75)\]"  # how a trial's view refuses a write
)


def _kinds(link: Link) -> set[str]:
    return {link.type, *link.bases}


def _lacks_gpu(failure: Failure) -> bool:
    return any(_NO_GPU.search(link.message) for link in failure.chain)


def _could_not_start(failure: Failure) -> bool:
    """Whether the script lacked a file, an argument, a variable or someone to answer it."""
    if not failure.chain:
        return False
    if any(_COMPILER.search(file) for link in failure.chain for file, _, _ in link.frames):
        return False
    return any(
        _kinds(link) & _NO_INPUT
        or _NO_FILE.search(link.first_line)
        or (link.type in ("IndexError", "ValueError", "AssertionError") and "argv" in link.line)
        or (
            link.type == "KeyError"
            and link.frames
            and link.frames[-1][0].endswith(("os>", "/os.py"))
        )
        or (link.type == "SystemExit" and re.match(r"\s*usage\b", link.message, re.I))
        or (
            link.type == "SystemExit" and any(f.endswith("/argparse.py") for f, _, _ in link.frames)
        )
        or link.type in ("MissingParameter", "UsageError")
        for link in failure.chain
    )


def is_transient(failure: Failure) -> bool:
    """Whether it may be down to how busy the machine or the network was."""
    if failure.kind in ("memory", "timeout") or failure.detail == "SIGKILL":
        return True
    if failure.kind == "exit":
        return "watched over it" in failure.detail
    passing = {"MemoryError", "OutOfMemoryError", "BlockingIOError", *_NO_NETWORK}
    return any(
        _kinds(link) & passing or _NO_MEMORY.search(link.first_line)
        for link in (*failure.chain, *(x for a in failure.asides if a.grave for x in a.chain))
    )


def _is_incidental(failure: Failure) -> bool:
    """Whether this says more about the script's fit to the build or machine than about a bug."""
    root = failure.root
    if root is None:
        return failure.kind in ("memory", "exit") or failure.detail == "SIGKILL"
    generated = root.frames and re.search(
        r"/torch/|/inductor/|torchinductor|^<", root.frames[-1][0]
    )
    unfinished = root.type == "NameError" and root.line and not generated
    return bool(
        ("SyntaxError" in _kinds(root) and not root.frames)
        or (unfinished and not root.line.startswith("raise"))
        or "ImportError" in _kinds(root)
        or _NO_ATTRIBUTE.search(root.first_line)
        or is_transient(failure)
    )


def _ending(failure: Failure, signature: Signature | None) -> Outcome:
    if failure.kind == "unmet":
        return "skip"
    specific = signature if signature and signature.type != ANY else None
    if _could_not_start(failure) and not (specific and failure.chain[0].line.startswith("raise")):
        return "other"
    if failure.natural and specific == _LOST_ERROR and not _is_incidental(failure):
        return "pass"  # the bug was that only eager raised
    if specific and specific.matches(failure):
        return "bug"
    if _lacks_gpu(failure):
        return "skip"
    return "other" if specific or (not signature and _is_incidental(failure)) else "bug"


def _about_values(signature: Signature | None) -> bool:
    """Whether the bug may be a wrong value, as against an error that was named."""
    return signature is None or signature.type in (ANY, MISMATCH, "AssertionError")


def _aside(aside: Aside, signature: Signature | None) -> Outcome:
    failure = Failure("exception", chain=aside.chain)
    if aside.source == "limit":
        return "bug"
    if aside.source == "eager" and _about_values(signature):
        learned = signature and signature.type == MISMATCH
        return "other" if learned and signature and not signature.matches(failure) else "bug"
    outcome = _ending(failure, signature)
    matched = outcome == "bug" and signature and signature.type != ANY
    return outcome if matched or aside.grave else "pass"


def decide(failure: Failure | None, signature: Signature | None) -> tuple[Outcome, Failure | None]:
    """The outcome, and the one part of the failure that decided it."""
    if failure is None:
        return "pass", None
    parts: list[tuple[Outcome, Failure | None]] = []
    try:
        if failure.kind != "aside":
            parts.append((_ending(failure, signature), failure))
        for aside in failure.asides:
            parts.append((_aside(aside, signature), Failure("exception", chain=aside.chain)))
    except TimeoutError:
        parts.insert(0, ("other", Failure("exit", "the signature's pattern is too slow to match")))
    if failure.unjudged and _about_values(signature):
        parts.append(("skip", Failure("unmet", failure.unjudged)))
    objections = [part for part in parts if part[0] != "pass"]
    return min(objections, key=lambda part: part[0] != "bug", default=("pass", None))


def judge(failure: Failure | None, signature: Signature | None) -> Outcome:
    return decide(failure, signature)[0]
