"""What only IPython understands, in a cell that was pasted into a report."""

import re

_TIMED = re.compile(r"^(\s*)%(?:time|timeit|prun)\s+(?:-\w+\s*\d*\s+)*(?=\S)")
_ENV = re.compile(r"^(\s*)%(?:set_)?env\s+(\w+)[= ]\s*(\S+)\s*$")
_CELL_MAGIC = re.compile(r"^\s*%%\w+")
_DISPLAY = re.compile(r"^(\s*)from IPython\.display import display\s*$")


def without_magics(line: str) -> str:
    """The line as plain Python. A timed statement still runs; other magics are dropped later."""
    if found := _ENV.match(line):
        return f"{found[1]}os.environ[{found[2]!r}] = {found[3]!r}"
    if _CELL_MAGIC.match(line) or _DISPLAY.match(line):
        return ""
    return _TIMED.sub(r"\1", line)
