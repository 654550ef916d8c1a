"""Triton's IR, read from the text that its compiler keeps beside each cubin.

At this stage a kernel is inlined, typed and specialised, and still works on whole blocks.
"""

from __future__ import annotations

import re
from typing import Iterator, NamedTuple

_STRING = r'"(?:[^"\\]|\\.)*"'
_VALUE = r"%[\w.$-]+(?:#\d+)?"
_OPERATION = re.compile(rf'(?:({_VALUE}(?::\d+)?(?:, {_VALUE})*) = )?"?([a-z_]+\.[\w.]+)"?(.*)')
_SCALAR = r"[is]\d+|f\d+(?:E\w+)?|bf16"
_TYPE = re.compile(rf"(?:tensor<((?:\d+x)+)|(?<![\w%.]))(!tt\.ptr<)?({_SCALAR})\b")


class Type(NamedTuple):
    """Of a block, or with an empty shape of one value."""

    shape: tuple[int, ...]
    element: str  # such as i32 or bf16; for a pointer, what it points to
    is_pointer: bool


class Block(NamedTuple):
    """Operations that run in a row."""

    label: str
    parameters: list[str]
    operations: list[Operation]


class Operation(NamedTuple):
    """One line, with the regions that it opens."""

    name: str
    results: list[str]
    operands: list[str]  # every value that the line names after its results
    text: str  # the line after the name
    types: list[Type]  # in the order written, so most often the result's is the last
    regions: list[list[Block]]

    def word(self, pattern: str) -> str:
        """The first group of a pattern in its text, or an empty string."""
        found = re.search(pattern, self.text)
        return found[1] if found else ""


def _in_parentheses(depth: int) -> str:
    inner = f"|{_in_parentheses(depth - 1)}" if depth else ""
    return rf'\((?:{_STRING}|[^()"]{inner})*\)'


_LOCATION = re.compile(rf" loc{_in_parentheses(4)}")


def _types(text: str) -> list[Type]:
    signature = re.sub(rf"{_STRING}|\{{[^{{}}]*\}}", "", text).partition(":")[2]
    return [
        Type(tuple(map(int, filter(None, sizes.split("x")))), element, bool(pointer))
        for sizes, pointer, element in _TYPE.findall(signature)
    ]


def _results(text: str) -> list[str]:
    name, _, count = text.partition(":")
    return [f"{name}#{n}" for n in range(int(count))] if count else re.findall(_VALUE, text)


def _region(lines: Iterator[str]) -> tuple[list[Block], str]:
    """The blocks up to the closing brace, and the line that holds it."""
    blocks = [Block("", [], [])]
    for line in lines:
        if line.startswith("}"):
            return [block for block in blocks if block.operations] or blocks[:1], line
        if line.startswith("^"):
            blocks.append(Block(re.split(r"[(:]", line)[0], re.findall(_VALUE, line), []))
        else:
            blocks[-1].operations.append(_operation(line, lines))
    raise ValueError("the IR ends inside a region")


def _operation(line: str, lines: Iterator[str]) -> Operation:
    found = _OPERATION.fullmatch(line)
    if not found:
        raise ValueError(f"cannot read the line {line:.80}")
    results, name, text = found.groups("")
    regions = []
    while line.endswith("{"):
        region, line = _region(lines)
        regions.append(region)
    operands = re.findall(_VALUE, re.sub(_STRING, "", text))
    return Operation(name, _results(results), operands, text, _types(text), regions)


def read_kernel(text: str) -> Operation:
    """The module's public function. Its operands are its parameters."""
    lines = (_LOCATION.sub("", line).strip() for line in text.split("\n"))
    lines = (line for line in lines if line and not line.startswith("#"))
    for line in lines:
        if line.startswith("tt.func public"):
            return _operation(line, lines)
    raise ValueError("the IR has no public function")
