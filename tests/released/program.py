"""A user's program, written against commit 3c28939. It prints every answer that it gets."""

import inspect
import json
import subprocess
import sys

import typer.main

import regtrack
from regtrack.cli.app import app


def command(*words):
    line = [sys.executable, "-m", "regtrack", *words, "--json"]
    done = subprocess.run(line, capture_output=True, text=True)
    return {"exit": done.returncode, "printed": json.loads(done.stdout)}


def flags(group, path="regtrack"):
    names = [name for param in group.params for name in (*param.opts, *param.secondary_opts)]
    found = {path: {name: True for name in names if name.startswith("-")}}
    for name, inner in getattr(group, "commands", {}).items():
        found |= flags(inner, f"{path} {name}")
    return found


def keywords(method):
    parameters = inspect.signature(method).parameters.values()
    return {
        each.name: place if each.kind is each.POSITIONAL_OR_KEYWORD else repr(each.default)
        for place, each in enumerate(parameters)
        if each.kind is not each.VAR_KEYWORD and each.name not in ("paint", "budget")
    }


session = regtrack.Session(trust=True)
methods = inspect.getmembers(regtrack.Session, inspect.isfunction)
seen = []
answers = {
    "names": dict.fromkeys(regtrack.__all__, True),
    "methods": {name: keywords(method) for name, method in methods if name[0] != "_"},
    "flags": flags(typer.main.get_command(app)),
    "add_builds": session.add_builds("2.9"),
    "run": session.run("mine", torch=["2.9", "2.11"], cold=True),
    "log": session.log(1),
    "bisect": session.bisect("mine", start="2.9", each=seen.append),
    "each": seen,
    "bisect a tag": session.bisect(tags="old", start="2.9"),
    "bisect a metric": session.bisect("counting", start="2.9", metric="limit"),
    "reduce": session.reduce("mine", torch="2.10", good="2.11", output="small.py"),
    "ablate": {key: session.ablate("mine", torch="2.10")[key] for key in ("repro", "layer")},
    "explain": session.explain("mine", output="cure.diff"),
    "compare": session.compare("counting", torch=["2.10", "2.11"]),
    "triage": session.triage("mine", start="2.9", output="triaged"),
    "status": session.status("mine", tags=["old"]),
    "export": session.export("mine", format="csv").splitlines()[0],
    "show": session.show("counting"),
    "list": session.list(tags="old"),
    "new": session.new("fresh", title="A title"),
    "import_issue": session.import_issue("report.md", run=True),
    "make_fix": session.make_fix("cure.diff", torch="2.10", name="cure"),
    "export_fixes": session.export_fixes("unbacked_fallback"),
    "fixes": session.fixes("unbacked_fallback"),
    "exec": session.exec(["python", "small.py"], torch="2.11"),
    "builds": session.builds(),
    "backup": session.backup("copy.db"),
    "merge": session.merge("copy.db"),
    "prune": session.prune(dry_run=True),
    "doctor": session.doctor()["checks"][0],
    "regtrack run": command("run", "mine", "--torch", "2.10", "--check"),
    "regtrack bisect": command("bisect", "mine", "--start", "2.9", "--end", "2.10"),
    "forget": session.forget("counting"),
    "remove_builds": session.remove_builds("2.9.0"),
    "prune_builds": session.prune_builds(),
}
print(json.dumps(answers))
