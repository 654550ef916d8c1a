"""How a sweep gets its issues: from a search that may go wrong, and from saved lists."""

import json
import time

import pytest

from regtrack.support.errors import InputError
from regtrack.tracker.upstream.search import query_of
from tests.support.backlog import Poster, by_number, releases, report, script
from tests.tracker.execution.test_sandbox import needs_bubblewrap

PYTORCH = "repo:pytorch/pytorch is:issue"
QUERIES = {
    'label:"oncall: pt2" is:open': f'label:"oncall: pt2" is:open {PYTORCH}',
    "https://github.com/pytorch/pytorch/labels/oncall%3A%20pt2": (
        f'label:"oncall: pt2" is:open {PYTORCH}'
    ),
    "label:a OR label:b sort:created-asc": f"(label:a OR label:b) {PYTORCH}",
    "is:issue label:a OR label:b": f"(is:issue label:a OR label:b) {PYTORCH}",
    '"this OR repo:that"': f'"this OR repo:that" {PYTORCH}',
    "-repo:a/b x": f"-repo:a/b x {PYTORCH}",
    "repo:a/b x OR y": "(repo:a/b x OR y) repo:a/b is:issue",
    "repo:a/b OR org:c": "(repo:a/b OR org:c) (repo:a/b OR org:c) is:issue",
    "https://github.com/a/b/issues?q=is%3Aopen+x+OR+y": "(is:open x OR y) repo:a/b is:issue",
}


@pytest.mark.parametrize("text", QUERIES)
def test_every_branch_of_a_query_is_held_to_its_repository(text):
    assert query_of(text).text == QUERIES[text]


@pytest.mark.parametrize("text", ["a) OR (b", 'label:"a', "https://example.org/issues?q=x"])
def test_a_query_that_could_not_be_held_is_refused(text):
    with pytest.raises(InputError, match=r"unmatched|no search or label"):
        query_of(text)


def test_results_from_elsewhere_are_dropped_unless_named(world, github):
    github.add(1, "No script.")
    github.add(2, "No script.", html_url="https://github.com/some/one/issues/2")
    done = world.run("sweep", "a OR b", "--json")
    assert [*by_number(json.loads(done.stdout))] == [1] and "Left out 1 result" in done.stderr
    assert [*by_number(world.json("sweep", "user:some"))] == [2]


def test_neither_githubs_cap_nor_a_short_page_nor_half_an_emoji_loses_an_issue(world, github):
    for number in range(1, 1051):
        github.add(number, "No script \ud83d.", title="cut \ud83d", labels=[{"name": "\udc00"}])
    github.short_pages = 1
    assert len(world.json("sweep", "label:x")["issues"]) == 1050
    assert len(world.json("sweep", "label:x", "--limit", "3")["issues"]) == 3


def test_a_page_that_stays_short_is_no_end_and_no_secret(world, github):
    for number in range(1, 121):
        github.add(number, "No script.")
    github.short_pages = 3
    done = world.run("sweep", "label:x", "--json")
    assert len(json.loads(done.stdout)["issues"]) == 119 and "may be missing" in done.stderr


def test_a_rate_limit_stops_the_asking_and_the_same_command_goes_on(world, github):
    for number in range(1, 9):
        github.add(number, "No script.", ["Me too."])

    def asked():
        return sum("/comments" in path for _, path, _ in github.requests)

    limit = {"x-ratelimit-remaining": 0, "x-ratelimit-reset": int(time.time()) + 3000}
    github.hook = lambda path, _: asked() > 5 and (403, limit, b"{}")
    said = world.refuses("sweep", "label:x", code=3)
    assert (asked(), said.count("rate limit")) == (6, 1) and not (world.folder / "sweep").exists()
    github.hook, github.requests = lambda *_: None, []
    assert {i["finding"] for i in world.json("sweep", "label:x")["issues"]} == {"no script"}
    assert asked() == 3


@needs_bubblewrap
def test_an_unreachable_gist_loses_no_issue_and_is_asked_for_again(world, github):
    releases(world)
    link = "https://gist.github.com/someone/abcdef12"
    github.files["/gists/abcdef12"] = json.dumps({"files": {"a.py": {"content": script("live")}}})
    github.add(1, f"{report('fixed')}\nLogs: {link}")
    github.add(2, f"It raises: {link}")
    github.hook = lambda path, _: "/gists/" in path and (403, {}, b"{}")
    found = by_number(world.json("sweep", "label:x", "--budget", "1"))
    assert (found[1]["finding"], found[1]["closable"]) == ("fixed", False)
    assert found[2]["finding"] == "not testable" and "gist" in found[2]["detail"]
    world.env["GITHUB_TOKEN"] = "of-an-action"
    github.hook = lambda path, sent: "/gists/" in path and sent["Authorization"] and (403, {}, b"")
    assert by_number(world.json("sweep", "label:x", "--budget", "1"))[2]["finding"] == "reproduces"


def of_gh(item):
    return {"url": item["html_url"], "title": item["title"], "body": item["body"], "comments": []}


SAVINGS = {
    "a page": json.dumps,
    "a search": lambda items: json.dumps({"total_count": 3, "items": items}),
    "pages in a row": lambda items: json.dumps(items[:2]) + json.dumps(items[2:]),
    "gh": lambda items: "\ufeff" + json.dumps([*map(of_gh, items)], indent=1).replace("\n", "\r\n"),
}


@pytest.mark.parametrize("saving", SAVINGS)
def test_a_saved_list_is_that_many_issues_and_each_can_be_posted_to(world, github, saving):
    for number in (1, 2, 3):
        github.add(number, f"It is slow, {number}.")
    saved = world.write("saved/list.json", SAVINGS[saving]([*map(github.listed, (1, 2, 3))]))
    world.write("saved/again.json", json.dumps(github.listed(2)))
    assert sorted(i["url"][-1] for i in world.json("sweep", "saved")["issues"]) == ["1", "2", "3"]
    assert sorted(Poster(world, github)()) == [("comment", number) for number in (1, 2, 3)]
    assert "holds 3 issues" in world.refuses("import", saved)
