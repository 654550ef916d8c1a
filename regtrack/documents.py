"""The types of what `Session` returns, which is what --json prints.

Generated from the structs in `regtrack.model.results`, whose comments explain the keys.
`REGTRACK_UPDATE_SNAPSHOTS=1 pytest tests/test_api.py` writes this file again.
"""

from typing import Any, Literal, NotRequired, TypedDict


class Location(TypedDict):
    """Where a compiled value first differs from eager's. The operator is empty if it is unknown."""

    graph: int
    direction: Literal["backward", "forward"]
    operator: str
    among: int
    file: str
    line: int
    code: str
    kernels: list[str]


class Rung(TypedDict):
    """One way of running the script in an ablation, and its outcome."""

    name: str
    outcome: str
    detail: str


class Ablation(TypedDict):
    """The lowest layer of the compiler at which a bug shows."""

    schema: int
    repro: str
    torch: str
    device: str
    signature: str | None
    layer: Literal["aot_autograd", "dynamo", "eager", "export", "inductor"] | None
    backend: str | None
    flaky: bool
    seed: int | None
    location: Location | None
    rungs: list[Rung]
    subsystem: str | None
    step: str | None
    workarounds: list[str]
    notes: list[str]


class FixResult(TypedDict):
    """What became of one fix in a trial."""

    name: str
    status: str
    reason: str
    revision: str


class Result(TypedDict):
    """One trial of `run`, with its outcome."""

    repro: str
    torch: str
    device: str
    fixes: list[str]
    outcome: str
    failure: str | None
    trial: int
    revision: str
    variant: str
    patch: str | None
    fix_status: list[FixResult]
    mode: str
    seed: int | None
    duration: float
    kept: str | None
    check: Literal["failed", "news"] | None
    unchecked: bool
    oracles: list[str]
    notes: list[str]
    frame: str
    stored: bool
    metrics: dict[str, float]
    measured: list[str]
    wants_gpu: bool
    wrong_value: bool


class Flaky(TypedDict):
    """A repro that both passed and failed on one build."""

    repro: str
    torch: str
    variant: str
    failures: int
    trials: int


class Disagreement(TypedDict):
    """A repro whose warm trial ended otherwise than its cold ones."""

    repro: str
    torch: str
    warm: str
    cold: str


class Unusable(TypedDict):
    """A build that could not be installed or imported."""

    torch: str
    reason: str


class Batch(TypedDict):
    """All results of one `run`."""

    schema: int
    results: list[Result]
    flaky: list[Flaky]
    disagreements: list[Disagreement]
    unusable: list[Unusable]
    already_stored: int
    unreadable: list[str]


class Wheel(TypedDict):
    """A wheel of torch on an index or on disk, which need not be installed."""

    version: str
    filename: str
    url: str
    index: NotRequired[str]
    sha256: NotRequired[str | None]
    stamp: NotRequired[str]
    python: NotRequired[str]


class Side(TypedDict):
    """Enough to find one side of a transition again."""

    wheel: NotRequired[Wheel | None]
    interpreter: NotRequired[str]
    git: NotRequired[str | None]
    overlay: NotRequired[bool]


class Commit(TypedDict):
    """One commit of PyTorch."""

    sha: str
    title: str
    pull_request: int | None
    files: list[str]
    reverted_by: str | None


class Culprit(TypedDict):
    """The commit behind a transition, or else the commits that it may be."""

    commit: Commit | None
    candidates: list[Commit]
    explanation: str
    mend: str | None


class Transition(TypedDict):
    """Two builds between which a repro regressed or was fixed."""

    kind: Literal["fixed", "regressed"]
    before: str
    after: str
    untested: list[str]
    confirmed: bool
    sides: list[Side]
    compare: str | None
    releases: list[str] | None
    culprit: Culprit | None
    held: dict[str, str]
    differing: dict[str, list[str | None]]
    blamed: list[str]
    compare_is_nightly: bool
    channels: list[str] | None


class ErrorChange(TypedDict):
    """Two builds between which a failure other than the bug began or changed."""

    before: str
    after: str
    was: str
    now: str
    signature: str | None


class Evidence(TypedDict):
    """The trials of one build in a bisection, and their verdict."""

    torch: str
    outcome: str
    trials: dict[str, int]
    failure: str
    rounding: str
    elsewhere: bool


class Flakiness(TypedDict):
    """How often a flaky bug showed, and so how many passes it takes to rule it out."""

    bugs: int
    trials: int
    passes_needed: int


class Bisection(TypedDict):
    """The search for one repro's transitions over a range."""

    schema: int
    repro: str
    revision: str
    device: str
    fixes: list[str]
    signature: str | None
    learned: bool
    start: str
    end: str
    verdict: Literal[
        "cannot decide", "does not reproduce", "never passes", "no evidence", "transitions"
    ]
    transitions: list[Transition]
    error_changes: list[ErrorChange]
    evidence: list[Evidence]
    confidence: float
    flaky: Flakiness | None
    notes: list[str]
    command: str
    oracles: list[str]
    unchecked: bool
    blamed: dict[str, list[str | None]]
    held: list[str]
    inputs: dict[str, str]
    machine: str
    package: str | None
    torch: str | None
    ended: Literal["budget", "done", "interrupted"]


class Bisections(TypedDict):
    """The answers of `bisect` for several repros."""

    schema: NotRequired[int]
    bisections: list[Bisection]


class CachedBuild(TypedDict):
    """A build that is installed in the cache, or an interpreter that was registered."""

    torch: str
    channel: str
    python: str
    last_used: str
    in_use: bool
    interpreter: str


class Builds(TypedDict):
    """The builds that were added or removed."""

    schema: NotRequired[int]
    builds: list[CachedBuild]


class CacheContents(TypedDict):
    """All builds, the size of the cache, and the size that it is kept under."""

    schema: NotRequired[int]
    builds: list[CachedBuild]
    bytes: int
    cap: int


class Check(TypedDict):
    """One thing that `doctor` looked at."""

    name: str
    state: Literal["note", "ok", "problem"]
    detail: str


class Checks(TypedDict):
    """All that `doctor` looked at."""

    schema: NotRequired[int]
    checks: list[Check]


class Comparison(TypedDict):
    """One repro on two builds. Each pair has the first build's value first."""

    schema: int
    repro: str
    device: str
    torch: list[str]
    outcomes: list[str]
    failures: list[str | None]
    metrics: dict[str, list[float | None]]
    new_graph_breaks: list[str]
    gone_graph_breaks: list[str]
    new_guards: list[str]
    gone_guards: list[str]
    packages: dict[str, list[str | None]]
    graph_diff: str
    code_diff: str
    traces: list[str]
    ended: Literal["budget", "done", "interrupted"]


class Containing(TypedDict):
    """The first nightly and the first release that hold a commit."""

    schema: int
    commit: str
    title: str
    nightly: str | None
    release: str | None
    cherry_picked: bool
    reverted_by: list[str]
    on_main: bool
    notes: list[str]


class Function(TypedDict):
    """A function of torch, by its file and qualified name."""

    file: str
    name: str


class Regressions(TypedDict):
    """What a patch does to other programs, less those that fail without it."""

    tried: int
    reached: int
    broken: list[str]
    unrun: list[str] | None


class Native(TypedDict):
    """A cause that lies in compiled code."""

    operator: str | None
    frames: list[str]


class Explanation(TypedDict):
    """The functions behind a transition, and the patch that moves them."""

    schema: int
    repro: str
    argument: str
    metric: str | None
    kind: str
    failing: str
    passing: str
    device: str
    signature: str | None
    proven: bool
    verdict: Literal["compiled code", "cures", "proven", "unproven"]
    functions: list[Function]
    helpers: list[Function]
    minimal: bool
    stages: dict[str, int]
    reverse: str | None
    diff: str | None
    patch: str | None
    regressions: Regressions | None
    native: Native | None
    suspect_diffs: list[str]
    grew: list[list[Function | int]]
    commits: list[Commit]
    differing: int
    trials: int
    seconds: float
    notes: list[str]


class ExportedFixes(TypedDict):
    """A file that holds these fixes and needs only torch."""

    schema: NotRequired[int]
    file: str
    fixes: list[str]


class Fix(TypedDict):
    """One runtime patch, bundled or the user's own."""

    name: str
    revision: str
    summary: str


class Assessment(TypedDict):
    """What one fix does on one build and device."""

    fix: str
    torch: str
    device: str
    verdict: str
    detail: str


class FixReport(TypedDict):
    """The chosen fixes, and what stored trials say of each."""

    schema: NotRequired[int]
    fixes: list[Fix]
    results: list[Assessment]


class Forgotten(TypedDict):
    """A repro whose history was deleted, and how many trials that held."""

    schema: NotRequired[int]
    repro: str
    trials: int


class Imported(TypedDict):
    """A repro that was made from a report."""

    schema: NotRequired[int]
    file: str
    notes: list[str]
    run: Batch | None


class Reported(TypedDict):
    """The version and the device on which the reporter saw the bug."""

    torch: NotRequired[str]
    device: NotRequired[Literal["cpu", "cuda"] | None]


class SignatureTable(TypedDict):
    """A signature, in the form that a header gives it."""

    type: NotRequired[str]
    message: NotRequired[str]
    signal: NotRequired[str]
    hang: NotRequired[bool]


class Listed(TypedDict):
    """A repro, with those keys of its header that are set."""

    issue: NotRequired[str]
    issue_state: NotRequired[Literal["closed", "open"] | None]
    note: NotRequired[str]
    warnings: NotRequired[list[str]]
    devices: NotRequired[list[Literal["cpu", "cuda"]]]
    needs: NotRequired[list[str]]
    ranks: NotRequired[int | None]
    timeout: NotRequired[float | None]
    cold: NotRequired[bool]
    reviewed: NotRequired[bool]
    fixes: NotRequired[list[str]]
    oracle: NotRequired[list[Literal["caught", "eager", "logged"]]]
    args: NotRequired[list[str]]
    env: NotRequired[dict[str, str]]
    limits: NotRequired[dict[str, float]]
    affected: NotRequired[dict[str, str | list[str]]]
    fails_otherwise: NotRequired[dict[str, str | list[str]]]
    reported: NotRequired[Reported | None]
    symptom: NotRequired[Literal["crash", "error", "hang", "slowdown", "wrong-value"] | None]
    signature: NotRequired[SignatureTable | None]
    version: int | str
    title: str
    tags: list[str]
    name: str
    path: str


class Listing(TypedDict):
    """The repros in the repro folders."""

    schema: NotRequired[int]
    repros: list[Listed]


class BuildInfo(TypedDict):
    """What is stored of the build that a trial ran on."""

    key: str
    version: str
    channel: str
    overlay: str
    python: str
    git: str | None
    cuda: str | None
    triton: str | None


class Link(TypedDict):
    """One exception in a chain of causes."""

    type: str
    message: NotRequired[str]
    bases: NotRequired[list[str]]
    frames: NotRequired[list[list[str | int]]]
    line: NotRequired[str]
    deliberate: NotRequired[bool | None]
    reads_arguments: NotRequired[bool | None]
    about_tensors: NotRequired[bool]
    in_worker: NotRequired[bool]


class Aside(TypedDict):
    """An error that did not end the script: one elsewhere, or one that an oracle saw."""

    source: Literal["caught", "child", "eager", "exit", "limit", "logged", "test", "thread"]
    chain: list[Link]
    grave: NotRequired[bool]
    natural: NotRequired[bool]


class Question(TypedDict):
    """One time that the script's own code asked about GPUs."""

    call: str
    answer: int
    line: int
    compiled: int


class Tests(TypedDict):
    """What a script's tests came to. Each one that failed is an Aside."""

    passed: NotRequired[int]
    skipped: NotRequired[list[str]]
    started: NotRequired[bool]
    unprompted: NotRequired[bool]


class Rounding(TypedDict):
    """A difference from eager that the oracle put down to rounding."""

    text: str
    notable: NotRequired[bool]
    low_precision: NotRequired[bool]


class Conduct(TypedDict):
    """The facts of one trial, over all of its processes."""

    compiled: NotRequired[int]
    questions: NotRequired[list[Question]]
    left_where_it_asked: NotRequired[bool]
    offered_gpu: NotRequired[bool]
    used_gpu: NotRequired[bool]
    tests: NotRequired[Tests | None]
    rounding: NotRequired[Rounding | None]
    simulated: NotRequired[bool]
    kernel_not_run: NotRequired[str]
    beyond_simulation: NotRequired[str]


class Failure(TypedDict):
    """All that a trial observed, unless it simply ended well."""

    kind: Literal["aside", "exception", "exit", "idle", "memory", "signal", "timeout", "unmet"]
    detail: NotRequired[str]
    chain: NotRequired[list[Link]]
    limit: NotRequired[float]
    rank: NotRequired[int | None]
    asides: NotRequired[list[Aside]]
    natural: NotRequired[bool]
    unjudged: NotRequired[str]
    status: NotRequired[int]
    temporary: NotRequired[bool]
    wants_gpu: NotRequired[bool]
    conduct: NotRequired[Conduct | None]


class Details(TypedDict):
    """The facts of a trial that no query selects by."""

    device_name: NotRequired[str]
    torch_version: NotRequired[str]
    torch_file: NotRequired[str]
    seed: NotRequired[int | None]
    why_cold: NotRequired[str]
    fixes: NotRequired[list[FixResult]]
    env: NotRequired[dict[str, str]]
    kept: NotRequired[str]
    notes: NotRequired[list[str]]
    rounding: NotRequired[str]
    worker: NotRequired[int]
    hooks: NotRequired[dict[str, str]]
    uses: NotRequired[list[dict[str, str | bool | None]]]
    location: NotRequired[Location | None]
    unreviewed: NotRequired[str]


class Machine(TypedDict):
    """The hardware and the compiler of a trial. Only the same machine confirms a result."""

    architecture: NotRequired[str]
    isa: NotRequired[str]
    compiler: NotRequired[str]
    gpu: NotRequired[str]
    driver: NotRequired[str]


class Environment(TypedDict):
    """The version of every package but torch."""

    packages: NotRequired[dict[str, str]]
    added: NotRequired[dict[str, str]]


class Measurements(TypedDict):
    """The metrics of one trial. docs/metrics.md defines each."""

    graphs: NotRequired[int | None]
    graph_breaks: NotRequired[int | None]
    recompiles: NotRequired[int | None]
    kernels: NotRequired[int | None]
    compile_calls: NotRequired[int | None]
    compile_time: NotRequired[float | None]
    time: NotRequired[float | None]
    memory: NotRequired[int | None]
    gpu_memory: NotRequired[int | None]
    own: NotRequired[dict[str, float]]
    break_reasons: NotRequired[dict[str, int]]
    failed_guards: NotRequired[list[str]]


class LoggedTrial(TypedDict):
    """A stored trial, with its output and the script that it ran."""

    schema: NotRequired[int]
    id: int
    repro: str
    revision: str
    build: BuildInfo
    variant: str
    asked_device: str
    device: str
    started: float
    duration: float
    mode: str
    failure: Failure | None
    details: Details
    machine: Machine
    environment: Environment
    inputs: dict[str, str]
    measurements: Measurements
    observed: Any
    torch: str
    log: str
    source: str


class Merged(TypedDict):
    """How many trials were new in each database that was merged."""

    schema: NotRequired[int]
    added: list[int]


Step = TypedDict(
    "Step",
    {
        "kind": Literal["changed", "improved", "regressed"],
        "metric": str,
        "before": str,
        "after": str,
        "from": float,
        "to": float,
        "untested": list[str],
        "interval": list[float] | None,
        "reason": str,
        "sides": list[Side],
        "releases": list[str] | None,
        "differing": dict[str, list[str | None]],
        "culprit": Culprit | None,
    },
)


class Reading(TypedDict):
    """The value of a metric on one build."""

    torch: str
    value: float | None
    trials: int
    detail: str


class MetricHistory(TypedDict):
    """The search for the steps of one metric over a range."""

    schema: int
    repro: str
    metric: str
    device: str
    start: str
    end: str
    threshold: float | None
    confidence: float
    verdict: Literal["no evidence", "steady", "transitions", "unknown"]
    transitions: list[Step]
    unknown: list[list[str]]
    evidence: list[Reading]
    notes: list[str]
    command: str
    package: str | None


class MetricHistories(TypedDict):
    """The answers of `bisect --metric` for several repros."""

    schema: NotRequired[int]
    bisections: list[MetricHistory]


class PrunedCache(TypedDict):
    """The versions that were evicted, and the size of the cache afterwards."""

    schema: NotRequired[int]
    removed: list[str]
    bytes: int
    freed: int


class PrunedDatabase(TypedDict):
    """How many logs and trials were deleted, and the size of the database afterwards."""

    schema: NotRequired[int]
    logs: int
    trials: int
    bytes: int


class WrittenTest(TypedDict):
    """A test that fails on the failing build, and passes on the good ones."""

    source: str
    upstream_file: str | None


class Reduction(TypedDict):
    """A smaller script with the same bug, and how far it was confirmed."""

    schema: int
    repro: str
    torch: str
    good: list[str]
    signature: str | None
    file: str
    source: str
    lines_before: int
    lines_after: int
    confirmed: bool
    standalone: bool
    ended: Literal["budget", "interrupted", "minimal"]
    trials: int
    seconds: float
    notes: list[str]
    test: WrittenTest | None


class JudgedTrial(TypedDict):
    """A stored trial, with its outcome under the signature in force."""

    id: int
    repro: str
    revision: str
    build: BuildInfo
    variant: str
    asked_device: str
    device: str
    started: float
    duration: float
    mode: str
    failure: Failure | None
    details: Details
    machine: Machine
    environment: Environment
    inputs: dict[str, str]
    measurements: Measurements
    observed: Any
    outcome: Literal["bug", "other", "pass", "skip"]
    summary: str | None
    current: bool
    unchecked: bool


class Revision(TypedDict):
    """One version of a repro's code, with its difference from the one before."""

    revision: str
    current: bool
    first_run: str | None
    trials: int
    diff: str


class Findings(TypedDict):
    """The latest stored answers about one repro, as the status shows them."""

    layer: str | None
    workarounds: list[str]
    reduced: str | None
    culprit: list[Function]


class Shown(TypedDict):
    """All that is known of one repro."""

    schema: NotRequired[int]
    issue: NotRequired[str]
    issue_state: NotRequired[Literal["closed", "open"] | None]
    note: NotRequired[str]
    warnings: NotRequired[list[str]]
    devices: NotRequired[list[Literal["cpu", "cuda"]]]
    needs: NotRequired[list[str]]
    ranks: NotRequired[int | None]
    timeout: NotRequired[float | None]
    cold: NotRequired[bool]
    reviewed: NotRequired[bool]
    fixes: NotRequired[list[str]]
    oracle: NotRequired[list[Literal["caught", "eager", "logged"]]]
    args: NotRequired[list[str]]
    env: NotRequired[dict[str, str]]
    limits: NotRequired[dict[str, float]]
    affected: NotRequired[dict[str, str | list[str]]]
    fails_otherwise: NotRequired[dict[str, str | list[str]]]
    reported: NotRequired[Reported | None]
    symptom: NotRequired[Literal["crash", "error", "hang", "slowdown", "wrong-value"] | None]
    signature: NotRequired[SignatureTable | None]
    version: int | str
    title: str
    tags: list[str]
    name: str
    path: str
    revision: str
    argument: str
    pattern: str
    source: str
    trials: list[JudgedTrial]
    bisections: list[Bisection]
    revisions: list[Revision]
    findings: Findings | None


class StateChange(TypedDict):
    """Two builds between which a repro's outcome changed."""

    before: str
    after: str
    was: str
    now: str


PatchedOutcomes = TypedDict("PatchedOutcomes", {"with": str, "outcomes": dict[str, str]})


class ReproState(TypedDict):
    """One repro on one device. docs/status.md defines each state and flag."""

    repro: str
    argument: str
    title: str
    tags: list[str]
    device: str
    revision: str
    state: str
    headline: str
    ran: bool
    unchecked: bool
    after: str | None
    findings: Findings
    since: str | None
    newest: str | None
    detail: str
    issue: str | None
    issue_state: str | None
    flag: str | None
    signature: str | None
    failure: str | None
    changes: list[StateChange]
    outcomes: dict[str, str]
    patched: list[PatchedOutcomes]


class StatusReport(TypedDict):
    """The state of every repro that was asked about."""

    schema: int
    builds: list[str]
    broke: list[str]
    ran_on_newest: int
    scripts_left_out: int
    duplicates: list[list[str]]
    repros: list[ReproState]


class Swept(TypedDict):
    """One issue of the backlog."""

    source: str
    url: str
    title: str
    labels: list[str]
    assignees: list[str]
    created: str
    is_open: bool
    repro: str
    finding: Literal[
        "fails differently", "fixed", "no script", "not reproduced", "not testable", "reproduces"
    ]
    detail: str
    device: str
    outcomes: dict[str, str]
    regressed: str
    fixed_in: str
    closable: bool
    duplicates: list[str]
    untested: list[str]
    triage: str
    draft: str
    not_posted: str


class Sweep(TypedDict):
    """A whole backlog."""

    schema: int
    query: str
    folder: str
    issues: list[Swept]
    files: list[str]


class Duplicate(TypedDict):
    """A stored repro that may be the same bug, and the clues to that."""

    repro: str
    issue: str
    why: str


class Triage(TypedDict):
    """The verdict on one report, and the comment that says it."""

    schema: int
    source: str
    repro: str
    title: str
    folder: str
    reproduced: bool
    verdict: str
    transitions: list[Transition]
    layer: str | None
    functions: list[Function]
    proven: bool
    labels: list[str]
    duplicates: list[Duplicate]
    untested: list[str]
    files: list[str]
    comment: str


class Triages(TypedDict):
    """The answers of `triage` for several reports."""

    schema: NotRequired[int]
    triages: list[Triage]


class Workaround(TypedDict):
    """A change under which the script passes, and agrees with eager."""

    summary: str
    code: str
    keeps_inductor: bool
    graphs: int
    operators: int
    operators_before: int | None
    plain: bool


class Workarounds(TypedDict):
    """The ways around one bug on one build, those that keep the most compiled first."""

    schema: int
    repro: str
    torch: str
    device: str
    layer: Literal["aot_autograd", "dynamo", "eager", "export", "inductor"] | None
    workarounds: list[Workaround]
    fixes: list[str]
    release: str | None
    ended: Literal["budget", "done", "interrupted"]
    notes: list[str]


class Written(TypedDict):
    """A file that a command made."""

    schema: NotRequired[int]
    file: str
