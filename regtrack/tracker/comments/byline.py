"""The line by which a comment says that regtrack wrote it, and by which regtrack knows its own."""

import re

_WORDS = "_Written by regtrack, an automated tool, and not by the person who posts it._"
_MARK = re.compile(r"(?m)^[^>\n]*<!-- regtrack: ([a-z ]+) -->\s*$")  # a quoted one is a reply


def byline(news: str) -> str:
    """`news` is what the comment has to tell, such as "reproduces". GitHub does not show it."""
    return f"{_WORDS} <!-- regtrack: {news} -->"


def news_in(comment: str) -> str:
    """Empty for a comment without the line."""
    return "".join(_MARK.findall(comment)[-1:])


def is_regtracks(comment: str) -> bool:
    return bool(news_in(comment))


def signed(comment: str, news: str) -> str:
    """The comment with this line at its end, in place of an earlier one."""
    return f"{_MARK.sub('', comment).rstrip()}\n\n{byline(news)}\n"
