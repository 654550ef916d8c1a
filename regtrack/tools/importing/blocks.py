"""Finding the pieces of Python in a report."""

import ast
import html
import re
import textwrap
import tokenize
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import TypeVar

from markdown_it import MarkdownIt

from regtrack.support.errors import InputError
from regtrack.support.text import plain_spaces
from regtrack.tools.importing.notebooks import without_magics
from regtrack.tracker.model import script

T = TypeVar("T")
_PROMPT = re.compile(r"\s*(?:>>>|In \[\d+\]:)(?: |$)")
_CONTINUATION = re.compile(r"\s*\.\.\.:?(?: |$)")
_NOT_PYTHON = re.compile(
    r"\s*(?:[$!%] ?[A-Za-z]|(?:[A-Z_]+=\S+ +)*(?:pip3?|python[\d.]*|torchrun) +[\w-])"
)
_HEREDOC = re.compile(r"<<-? ?['\"]?(\w+)")
_OPENING = re.compile(
    r"\s*(?:import \w|from [\w.]+ import |def \w|class \w|@[\w.]+[(\n]|@torch|>>> |\w+ = torch\.)"
)
_OUTPUT = re.compile(
    r"Traceback \(most recent|-{20,}$|(?:\w{1,40}\.){0,8}\w{0,60}(?:Error|Exception): "
)
_CLAUSE = re.compile(r"\s*(else|elif|except|finally)\b")
_QUOTES = str.maketrans({"\u201c": '"', "\u201d": '"', "\u2018": "'", "\u2019": "'"})
_MAX_UNFENCED_LINES = 5000
_MAX_BLOCKS = 1000


@dataclass(frozen=True)
class Block:
    """One piece of code in a report, numbered as `--block` counts them."""

    number: int  # among all the code blocks of the report, from 1
    post: int  # 0 is the body, then the comments
    text: str
    code: str  # the Python in it; empty when there is none

    @property
    def tree(self) -> ast.Module:
        return tree_of(self.code)


_last: dict[str, ast.Module | None] = {}


def parse(code: str) -> ast.Module | None:
    """Keeps the last tree and no other, since one takes a hundred times the room of its text."""
    if code not in _last:
        _last.clear()
        _last[code] = script.parse(code)
    return _last[code]


def tree_of(code: str) -> ast.Module:
    """An empty module when it is not Python."""
    return parse(code) or ast.Module([], [])


def _heredoc(text: str) -> str | None:
    lines = text.split("\n")
    ends = {line: number for number, line in enumerate(lines)}
    for number, line in enumerate(lines):
        if (found := _HEREDOC.search(line)) and ends.get(found[1], 0) > number:
            return "\n".join(lines[number + 1 : lines.index(found[1], number + 1)])
    return None


def _is_prose(statement: ast.stmt) -> bool:
    """Words that happen to parse, such as a heading or `NameError: u0`."""
    if isinstance(statement, ast.AnnAssign):
        return statement.value is None
    return isinstance(statement, ast.Expr) and not any(
        isinstance(node, ast.Call) for node in ast.walk(statement)
    )


def _without_prompts(lines: list[str]) -> list[str]:
    kept = []
    typing = False
    for line in lines:
        prompt = _PROMPT.match(line) or (typing and _CONTINUATION.match(line))
        if typing := bool(prompt):
            assert prompt
            kept.append(line[prompt.end() :])
    return kept


def _levelled(lines: list[str]) -> list[str]:
    """Pasting often loses, or adds, the margin of the first line alone."""
    rest = textwrap.dedent("\n".join(lines[1:])).split("\n")
    return [line.lstrip() for line in lines[:1]] + rest


def python_in(text: str) -> str:
    """The code of a block, less prompts, echoed output, shell lines and a trailing traceback."""
    if not parse(text) and (heredoc := _heredoc(text)):
        text = heredoc
    if "%" in text or "IPython" in text:
        cell = "\n".join(map(without_magics, text.split("\n")))
        text = cell if "IPython" in text or not parse(text) else text
    lines = text.split("\n")
    plain = plain_spaces(text).split("\n")
    if any(map(_PROMPT.match, plain)) and not parse(text):
        plain = _without_prompts(plain)
        lines = plain
    trimmed = [line for line in plain if not _NOT_PYTHON.match(line)]
    end = next((number for number, line in enumerate(trimmed) if _OUTPUT.match(line)), None)
    for attempt in (
        lines,
        plain,
        trimmed[:end],
        [line.translate(_QUOTES) for line in trimmed[:end]],
        _levelled(trimmed[:end]),
    ):
        code = textwrap.dedent("\n".join(attempt)).strip("\n") + "\n"
        if (tree := parse(code)) and not all(map(_is_prose, tree.body)):
            return code
    return ""


def _unfenced(text: str) -> Iterator[str]:
    """Runs of lines that are Python. Markdown rules do not apply: the author ignored them."""
    lines = plain_spaces(text).split("\n")
    start = 0
    while start < len(lines):
        end = start
        prompted = _PROMPT.match(lines[start])
        if prompted or _OPENING.match(lines[start] + "\n"):
            if len(lines) > _MAX_UNFENCED_LINES:
                cause = (
                    f"The report has code outside fences in a text of {len(lines):,} lines, which"
                    f" is over the limit of {_MAX_UNFENCED_LINES:,}."
                )
                raise InputError(cause, "Put ``` on a line before the code and on one after it.")
            end = _end_of_session(lines) if prompted else _end_of_code(lines, start)
        if end > start:
            yield "\n".join(lines[start:end])
        start = max(end, start + 1)


def _end_of_session(lines: list[str]) -> int:
    return 1 + max(
        n for n, line in enumerate(lines) if _PROMPT.match(line) or _CONTINUATION.match(line)
    )


def _end_of_statement(lines: list[str], begin: int) -> int:
    """The line after the one that closes the brackets and strings which this line opens."""
    rest = (lines[number].lstrip() + "\n" for number in range(begin, len(lines)))
    with suppress(tokenize.TokenError, SyntaxError, ValueError):
        for token in tokenize.generate_tokens(rest.__next__):
            if token.type == tokenize.NEWLINE or (token.type == tokenize.NL and not token.start[1]):
                return begin + token.end[0]
            if token.type == tokenize.COMMENT and not token.start[1] and token.start[0] == 1:
                break
    return begin + 1


def _end_of_code(lines: list[str], start: int) -> int:
    """Take whole statements, each with its indented body, until prose begins."""
    margin = len(lines[start]) - len(lines[start].lstrip())
    end = start  # of the code that has been taken
    begin = start  # of the statement that is being read
    stop = start
    while stop < len(lines):
        decorator = lines[stop].lstrip().startswith("@")
        stop = _end_of_statement(lines, stop)
        following = lines[stop] if stop < len(lines) else "."
        goes_on = not following.strip() or following[: margin + 1].isspace()
        if stop < len(lines) and (decorator or goes_on or _CLAUSE.match(following)):
            continue
        chunk = textwrap.dedent("\n".join(lines[begin:stop]))
        tree = parse(chunk) or parse(chunk.translate(_QUOTES))
        if tree is None or any(map(_is_prose, tree.body)) or chunk.startswith("##"):
            break
        begin = stop
        if tree.body:
            end = stop
    return end


def _marked_up(text: str) -> Iterator[tuple[str, bool]]:
    """Each block, and whether it was set apart on purpose."""
    # With HTML off, a fence counts even right after <details>, where authors forget the gap.
    for token in MarkdownIt("commonmark", {"html": False}).disable("inline").parse(text):
        if token.type in ("fence", "code_block"):
            yield token.content, token.type == "fence"
    for piece in text.split("<pre")[1:]:
        inside = piece.partition(">")[2].partition("</pre>")[0]
        yield html.unescape(re.sub(r"</?(?:code|span)[^<>]*>", "", inside)), True


def _within_limit(blocks: list[T]) -> list[T]:
    if len(blocks) > _MAX_BLOCKS:
        cause = f"The report has more code blocks than the limit of {_MAX_BLOCKS}."
        raise InputError(cause, "Save the part with the script in a file, and import that.")
    return blocks


def find_blocks(posts: list[str]) -> list[Block]:
    found: list[tuple[int, str]] = []
    for number, post in enumerate(posts):
        post = re.sub(r"(</summary>|<details>)[ \t]*(?=```|~~~)", "\\1\n", post)
        blocks = _within_limit([*_marked_up(post)])
        if not any(apart and python_in(text) for text, apart in blocks):
            outside = "".join(re.split(r"(?m)^(?:```|~~~).*", post)[::2])
            if loose := [(text, True) for text in _unfenced(outside)]:
                blocks = [*(block for block in blocks if block[1]), *loose]
        found += [(number, text) for text, _ in blocks]
        _within_limit(found)
    return [Block(n, post, text, python_in(text)) for n, (post, text) in enumerate(found, 1)]
