"""Foreign text made inert for GitHub's Markdown, HTML and CSV."""

import csv
import html
import io
import re
from collections.abc import Iterable, Sequence

from regtrack.support.text import one_line, visible

COMMENT_LIMIT = 65536  # GitHub's, in characters


_PAGE = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{title}</title>
<style>
  :root {{ color-scheme: light dark; font: 14px system-ui; }}
  table {{ border-collapse: collapse; }}
  th, td {{ padding: 4px 10px; text-align: left; border-bottom: 1px solid #8884; }}
</style>
<h1>{title}</h1>
<table>
<thead><tr>{head}</tr></thead>
<tbody>
{rows}
</tbody>
</table>
</html>
"""


def _fence(text: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])


def plain(text: str, width: int = 200) -> str:
    """One line that cannot become markup, a link, a mention or a cell border."""
    line = one_line(text, width)
    line = re.sub(r"[\\`*\[\]|~$]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", line)
    line = line.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    # GitHub links mentions, issue numbers and addresses even when they are escaped.
    return re.sub(
        r"(?i)[@#](?=\w)|:(?=//)|(?<=www)\.|(?<=\bgh)-(?=\d)|^[-+#=]",
        lambda m: f"&#{ord(m[0])};&#8203;",
        line,
    )


def code(text: str, width: int = 300) -> str:
    """A code span, for use outside tables."""
    line = one_line(text, width)
    fence = _fence(line, 1)
    return f"{fence} {line} {fence}" if "`" in line else f"`{line}`"


def block(text: str, language: str = "") -> str:
    text = visible(text).strip("\n")
    fence = _fence(text, 3)
    return f"{fence}{language}\n{text}\n{fence}"


def row(cells: Iterable[str]) -> str:
    """The cells must be inert already."""
    return "| " + " | ".join(cells) + " |"


def table(head: Sequence[str], rows: Iterable[Iterable[str]]) -> str:
    return "\n".join([row(head), row("---" for _ in head), *map(row, rows)])


def safe_url(url: str) -> str:
    """The address if it can be a link's target as it is; otherwise an empty string."""
    return url if re.fullmatch(r"https?://[\w.:-]+(/[\w./#%?=+-]*)?", url, re.A) else ""


def html_page(title: str, head: Sequence[str], rows: Iterable[Iterable[str]]) -> str:
    """One table as a whole page. Its cells are HTML already, and all else is text."""
    names = "".join(f"<th>{html.escape(name)}</th>" for name in head)
    lines = ("<tr>" + "".join(f"<td>{cell}</td>" for cell in cells) + "</tr>" for cells in rows)
    return _PAGE.format(title=html.escape(title), head=names, rows="\n".join(lines))


def _csv_cell(text: str | None) -> str:
    """A spreadsheet takes a leading quote to mean text, not a formula."""
    line = one_line(text or "", 1000)
    return f"'{line}" if line.startswith(("=", "+", "-", "@")) else line


def csv_table(head: Sequence[str], rows: Iterable[Iterable[str | None]]) -> str:
    output = io.StringIO()
    csv.writer(output).writerows(map(_csv_cell, cells) for cells in (head, *rows))
    return output.getvalue()
