"""Scripts for a bug that needs a filled compile cache. Plain Python runs each as it is."""

import re

from regtrack.tools.importing.blocks import parse
from regtrack.tools.importing.rewriting import after_preamble

_SHARED_CACHE = 'os.environ.setdefault("TORCHINDUCTOR_CACHE_DIR", tempfile.mkdtemp())'
_START = f"""\
import os, subprocess, sys, tempfile

# An earlier run fills the compile cache, in case the bug shows only then.
{_SHARED_CACHE}
"""
_SECOND_RUN = """\
if not os.environ.get("REPRO_CACHE_IS_FILLED"):
    os.environ["REPRO_CACHE_IS_FILLED"] = "1"
    subprocess.run([sys.executable, __file__, *sys.argv[1:]])
"""
_EARLIER = """\
with tempfile.NamedTemporaryFile("w", suffix=".py") as earlier:
    earlier.write({program})
    earlier.flush()
    subprocess.run([sys.executable, earlier.name], check=True)
"""
_TWICE = re.compile(
    r"(?i)\b(second|2nd|subsequent|next) (run|invocation|launch|process|execution)s?\b"
    r"|\b(run|running|ran|execut\w+) (it|this|the (script|repro\w*|program|code|file))[\w ]{0,12} "
    r"(twice|again|a second time)|\bwarm (cache|start)|\bre-?run(ning)? (it|the script)"
)
_IN_TURN = re.compile(
    r"(?i)one after (the )?(an)?other|\bin (turn|order|sequence)\b|\bafter (running )?the first\b"
    r"|\b(then|afterwards,?) run\b|\brun\b[^.\n]{0,40}\b(first|then)\b"
)


def speaks_of_second_run(prose: str) -> bool:
    return bool(_TWICE.search(prose))


def speaks_of_programs_in_turn(prose: str) -> bool:
    return bool(_IN_TURN.search(prose) and re.search(r"(?i)cach(e|ing)", prose))


def runs_twice(code: str) -> bool:
    return _SHARED_CACHE in code


def as_second_run(code: str) -> str:
    """The script, which first runs itself once in another process."""
    return after_preamble(code, _START + _SECOND_RUN)


def after_programs(earlier: list[str], code: str) -> str:
    """The script, which first runs these, each in a process of its own."""
    steps = []
    for program in earlier:
        quoted = f'r"""\n{program}"""'
        readable = '"""' not in program and parse(quoted)
        steps.append(_EARLIER.format(program=quoted if readable else repr(program)))
    return after_preamble(code, _START + "".join(steps))
