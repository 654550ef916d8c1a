"""Snapshots of help and errors. REGTRACK_UPDATE_SNAPSHOTS=1 rewrites them."""

import os
import shlex
from pathlib import Path

from typer.main import get_command

from regtrack.cli.app import app

MISTAKES = """
run
run repro_unbacked_falback
run --tag unbakced
run --all --torch yesterday
run --all --torch 2026-13-01
run --all --torch nightly
run --all --torch 2.10..2026-06-01
run --all --torch pr:187026
run --all --env NOVALUE
run --all --fix unbacked
run --all --shard 5/4
run --all --memory lots
run --all --signature NameError:(
bisect --all --confidence 2
bisect --all --repo .
import 12345
import missing.md
status --state closed
export --format comment
db merge missing.db
log 1
"""


def compare(name, text):
    path = Path(__file__).parents[1].joinpath("snapshots") / name
    if os.environ.get("REGTRACK_UPDATE_SNAPSHOTS"):
        path.parent.mkdir(exist_ok=True)
        path.write_text(text)
    assert text == path.read_text()


def test_help():
    def describe(command, path):
        options = " ".join(flag for p in command.params for flag in (*p.opts, *p.secondary_opts))
        yield f"{path}: {command.get_short_help_str(100)}\n    {options}".rstrip() + "\n"
        for name, inner in getattr(command, "commands", {}).items():
            yield from describe(inner, f"{path} {name}")

    compare("help.txt", "".join(describe(get_command(app), "regtrack")))


def test_errors_name_the_cause_and_the_next_step(world):
    lines = MISTAKES.strip().split("\n")
    text = "".join(f"$ regtrack {line}\n{world.refuses(*shlex.split(line))}\n" for line in lines)
    compare("errors.txt", text.replace(str(world.folder), "HERE"))
