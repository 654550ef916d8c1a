"""How a changed function or table falls into separate changes."""

from itertools import chain

import pytest

from regtrack.tools.explain import hunks
from regtrack.tracker.grafting.modules import Place, Tree
from regtrack.tracker.grafting.transplant import Donor

TABLE = Place("core.py", "TABLE")


def donor_between(folder, old, new):
    text = "def work(x):\n    a = {}\n    if x:\n      {}\n    x += 2\n    x += 3\n    {}\n"
    for name, parts in {"old": (1, *old), "new": (2, *new)}.items():
        (folder / name).mkdir()
        (folder / name / "core.py").write_text(text.format(*parts))
    return Donor(Tree(folder / "new"), Tree(folder / "old"), {})


def test_a_moved_line_is_one_change(tmp_path):
    donor = donor_between(tmp_path, ("pass", "x.append(x)"), ("  x.append(x)", "return"))
    groups = hunks.hunks_of(donor, Place("core.py", "work"))
    assert [len(group) for group in groups] == [1, 2]


def test_hunks_that_share_a_local_come_together(tmp_path):
    donor = donor_between(tmp_path, ("pass", "return x"), ("more = 1", "return x + more"))
    other, sets, reads = groups = hunks.hunks_of(donor, Place("core.py", "work"))
    assert hunks.completed(donor, [sets], groups) == [sets, reads]
    assert hunks.completed(donor, [reads], groups) == [reads, sets]
    assert hunks.completed(donor, [other], groups) == [other]


def tables_between(folder, old, new):
    for name, text in {"old": old, "new": new}.items():
        (folder / name).mkdir()
        (folder / name / "core.py").write_text(f"TABLE = {text}\n")
    return Donor(Tree(folder / "new"), Tree(folder / "old"), {})


def value_with(donor, groups):
    names = {}
    exec(hunks.limited(donor, [*chain(*groups)]).donor.unit(TABLE).text, names)
    return names["TABLE"]


@pytest.mark.parametrize(
    ("old", "new", "singles"),
    [
        (
            "{\n  'b': 1,\n  'c': 2,\n}",
            "{\n  'a': 0,\n  'b': max(\n    1, 5\n  ),\n  # gone\n  'd': 3,\n}",
            [{"b": 5, "c": 2}, {"a": 0, "b": 1, "c": 2}, {"b": 1}, {"b": 1, "c": 2, "d": 3}],
        ),
        ("sorted([\n  2,\n])", "sorted([\n  1,\n  3,\n  2,\n])", [[1, 2], [2, 3]]),
    ],
)
def test_each_entry_of_a_table_is_one_change_and_altered_ones_go_first(tmp_path, old, new, singles):
    donor = tables_between(tmp_path, old, new)
    assert [value_with(donor, each) for each in hunks.single_changes(donor, TABLE)] == singles
    assert value_with(donor, hunks.hunks_of(donor, TABLE)) == eval(new)


@pytest.mark.parametrize("new", ["[1, 3,\n  4]", "[\n  1,\n  3\n]", "set([\n  1,\n  3,\n])"])
def test_a_table_that_cannot_be_cut_by_its_lines_still_moves_whole(tmp_path, new):
    donor = tables_between(tmp_path, "[\n  1,\n]", new)
    assert value_with(donor, hunks.hunks_of(donor, TABLE)) == eval(new)
