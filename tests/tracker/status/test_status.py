"""States, and the answers that `status` gives."""

from contextlib import closing

import pytest

from regtrack.tracker.catalog.folders import Catalog
from regtrack.tracker.status.loading import Filters, load_status
from regtrack.tracker.store.store import Store
from tests.support.results import nightlies, record
from tests.support.world import SIGNATURE, WORK


def add(world, name, outcomes, *keys, **options):
    record(world.db, world.repro(name, WORK, SIGNATURE, *keys), outcomes, **options)


def load(world, **filters):
    with closing(Store(world.db)) as store:
        return load_status(store, Catalog([world.repros]), Filters(**filters))


def headlines(world, **filters):
    status = load(world, **filters)
    return [status.headline(row) for row in status.rows]


@pytest.mark.parametrize(
    ("outcomes", "headline"),
    [
        ("obb", "open"),
        ("pPB", "regressed in 2.11.0"),
        ("ppb", "regressed in 2.11.0 (unconfirmed)"),
        ("Bo.Ps", "fixed after 2.9.0, by 2.12.0"),
        ("bPBb", "back again in 2.11.0"),
        ("pf", "flaky"),
        ("fp", "flaky"),
        ("fpppppppp", "fixed in 2.10.0 (unconfirmed)"),
        ("ppo", "newly failing in 2.11.0"),
        ("bbo", "stale"),
        ("opp", "not reproduced"),
        ("ss", "not run"),
    ],
)
def test_states(world, outcomes, headline):
    add(world, "mine", outcomes)
    assert headlines(world) == [headline]


def test_fixes_patches_devices_and_revisions_never_share_a_cell(world):
    add(world, "mine", "bb")
    add(world, "mine", ".p", overlay="pr.diff")
    assert headlines(world) == ["open"]
    add(world, "mine", ".p", fix="cure")
    add(world, "mine", "pp", device="cuda")
    assert headlines(world) == ["cured by a fix (unconfirmed)", "not reproduced"]
    lines = load(world, device="cpu").rows[0].lines
    assert [(line.variant, line.cells) for line in lines] == [
        ("", "bb"),
        ("pr.diff", ".p"),
        ("fix cure", ".p"),
    ]
    edited = world.repro("mine", WORK + "print()", SIGNATURE)
    assert headlines(world) == ["stale", "stale"]
    record(world.db, edited, ".p")
    assert [(row.device, row.stock.cells) for row in load(world).rows] == [
        ("cuda", "pp"),
        ("cpu", ".p"),
    ]


def test_a_cherry_pick_into_a_release_does_not_look_like_a_return(world):
    versions = ["2.14.0.dev20260801", "2.14.1", "2.15.0.dev20260815"]
    add(world, "mine", "bpb", versions=versions)
    assert headlines(world) == ["open"]


def test_a_repro_whose_file_is_gone_stays(world):
    add(world, "mine", "BP")
    (world.repros / "mine.py").unlink()
    assert headlines(world) == ["fixed in 2.10.0"]


def test_the_first_lines_answer_the_triagers_questions(world):
    add(world, "closable", "BPp", 'issue_state = "open"')
    add(world, "on_cuda", "ppp", 'issue_state = "open"', 'reported = { device = "cuda" }')
    add(world, "returned", "bpb", 'issue_state = "closed"')
    add(world, "twin", "ppb")
    add(world, "doubted", "bpp", 'issue_state = "open"', text="of another kind")
    top = world.run("status").stdout.split("\n\n")[0]
    broke, close, back, doubted, twins = (part for part in top.replace("\n  ", " ").split("\n"))
    assert "returned" in broke and "twin" in broke and "closable" not in broke
    assert "closable" in close and "on_cuda" not in top
    assert "doubted" not in close and "doubted: fixed in 2.10.0 (unconfirmed)" in doubted
    assert "returned" in back and "returned, twin" in twins


@pytest.mark.parametrize(("outcomes", "is_confirmed"), [("pb", False), ("PB", True)])
def test_what_broke_says_whether_that_is_confirmed(world, outcomes, is_confirmed):
    add(world, "mine", outcomes)
    line = world.run("status").stdout.split("\n")[1]
    assert "pass on 2.9.0, bug on 2.10.0" in line
    assert line.endswith("(unconfirmed)") != is_confirmed


def test_an_issue_is_not_closable_while_another_device_fails(world):
    add(world, "mine", "BP", 'issue_state = "open"')
    add(world, "mine", "bb", 'issue_state = "open"', device="cuda")
    assert [row.flag for row in load(world).rows] == ["", ""]


def test_refresh_takes_the_upstream_state_from_github(world, github):
    github.add(7, "", state="closed")
    add(
        world,
        "mine",
        "b",
        'issue = "https://github.com/pytorch/pytorch/issues/7"',
        'issue_state = "open"',
    )
    assert world.json("status")["repros"][0]["flag"] is None and not github.requests
    assert world.json("status", "--refresh")["repros"][0]["flag"] == "closed but still failing"


def test_filters(world):
    add(world, "early", "BPpp", 'tags = ["x"]')
    add(world, "late", "ppPB")
    assert headlines(world, tags=["X"]) == headlines(world, states=["fixed"]) == ["fixed in 2.10.0"]
    assert headlines(world, builds=["2.10..2.11"]) == ["not reproduced"] * 2
    assert headlines(world, since="2.10") == ["regressed in 2.12.0"]
    assert (
        world.run("status", "--since", "2.12").stdout == "Nothing has changed since that build.\n"
    )


@pytest.mark.parametrize("repros", [3, 12])
def test_sixty_nightlies_fit_in_eighty_columns(world, repros):
    for number in range(1, repros + 1):
        outcomes = "p" * number + "b" * 30 + "p" * 30
        add(world, f"repro_with_a_fairly_long_name_{number}", outcomes, versions=nightlies(60))
    text = world.run("status").stdout
    assert max(map(len, text.split("\n"))) <= 80 and "\x1b" not in text
    assert "fixed in 2026-07-02" in text
    assert len(world.run("status", "--since", f"2026-07-{repros:02}").stdout.splitlines()) == 2
