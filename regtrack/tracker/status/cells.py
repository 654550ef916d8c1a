"""From stored series of trials to lines of cells, judged by the signature in force."""

import json
from array import array
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import cast

from regtrack.tracker.evidence.history import NOT_RUN, OUTCOMES, SKIP, letter_of
from regtrack.tracker.evidence.verdict import settle
from regtrack.tracker.model.judging import judge
from regtrack.tracker.model.request import Variant, describe_variant
from regtrack.tracker.model.sample import Sample, State
from regtrack.tracker.model.signatures import Signature
from regtrack.tracker.status.table import Track
from regtrack.tracker.store.series import Series, failures
from regtrack.tracker.store.store import Store, signature_key

Entry = tuple[int, str, int]  # when it started, its outcome's letter, its number
_PLAIN = Variant(plain=True).key


def _only_confirms(line: Track, stock: Track) -> bool:
    """Whether a line holds only plain trials that agree with stock, and so tells nothing new."""
    pairs = zip(line.cells, stock.cells, strict=True)
    return line.key == _PLAIN and all(ours in (NOT_RUN, theirs) for ours, theirs in pairs)


class Cells:
    """Makes the rows of the status table: one letter for each build's outcome."""

    def __init__(
        self, store: Store, width: int, places: Mapping[int, int], overlays: Mapping[int, str]
    ) -> None:
        """`places` has the column of each build that is shown, `overlays` each one's label."""
        self._store = store
        self._width = width
        self._places = {str(build): place for build, place in places.items()}
        self._overlays = {str(build): label for build, label in overlays.items()}

    def _codes(self, series: Series, signature: Signature | None, trials: list[str]) -> list[str]:
        if series.judged_by == signature_key(signature):
            return series.outcomes.split(",")
        judged = {
            n: judge(failure, signature)[0]
            for n, failure in failures(self._store, map(int, trials))
        }
        return [judged.get(int(trial), SKIP) for trial in trials]

    def _settle(
        self, entries: list[Entry], signature: Signature | None
    ) -> tuple[str, int, tuple[int, int]]:
        """Several trials of one cell: its letter, the trial to show, and its bugs and passes."""
        numbers = [trial for _, _, trial in sorted(entries)]
        if len(codes := {code for _, code, _ in entries}) == 1:  # how they ran makes no difference
            samples = [Sample(cast(State, OUTCOMES[codes.pop()]))] * len(entries)
        else:
            trials = self._store.numbered(numbers)
            numbers = [t.id for t in trials]
            samples = [t.sample(signature) for t in trials]
        verdict = settle(samples)
        return letter_of(verdict), numbers[verdict.shown or 0], (verdict.bugs, verdict.passes)

    def _line(
        self,
        variant: str,
        overlay: str,
        entries: list[tuple[str, str, str, str]],
        signature: Signature | None,
    ) -> Track:
        cells = [NOT_RUN] * self._width
        trials = array("q", bytes(8 * self._width))
        repeated: dict[int, list[Entry]] = {}
        for build, code, _, trial in entries:
            place = self._places[build]
            if trials[place]:
                repeated[place] = []
            cells[place] = code
            trials[place] = int(trial)
        if repeated:
            for build, code, started, trial in entries:
                repeated.get(self._places[build], []).append((int(started), code, int(trial)))
        counts = {}
        for place, several in repeated.items():
            cells[place], trials[place], counts[place] = self._settle(several, signature)
        repeats = {place: [entry[2] for entry in each] for place, each in repeated.items()}
        label = " ".join([describe_variant(variant), overlay]).strip()
        fixes_only = not overlay and [*json.loads(variant or "{}")] == ["fixes"]
        return Track(label, "".join(cells), trials, counts, fixes_only, variant, repeats)

    def of(self, group: Sequence[Series], signature: Signature | None) -> tuple[Track, list[Track]]:
        """The stock line and the others, for the series of one repro, revision and device."""
        entries: dict[tuple[str, str], list[tuple[str, str, str, str]]] = defaultdict(list)
        for series in group:
            builds = series.builds.split(",")
            trials = series.trials.split(",")
            codes = self._codes(series, signature, trials)
            items = zip(builds, codes, series.started.split(","), trials, strict=True)
            shown = [item for item in items if item[0] in self._places]
            if self._overlays.keys().isdisjoint(builds):
                entries[series.variant, ""] += shown
                continue
            for item in shown:
                entries[series.variant, self._overlays.get(item[0], "")].append(item)
        stock = self._line("", "", entries.pop(("", ""), []), signature)
        others = []
        for (variant, overlay), ran in entries.items():
            if ran:
                line = self._line(variant, overlay, ran, signature)
                if line.key == _PLAIN and not overlay:
                    for place, repeats in stock.repeats.items():
                        repeats += line.repeats.get(place) or [line.trials[place]]
                if not _only_confirms(line, stock):
                    others.append((min(int(trial) for *_, trial in ran), line))
        # Those that read alike are numbered later. In the order of their first trials they stay so.
        others.sort(key=lambda each: (bool(each[1].key), each[1].variant, each[0]))
        return stock, [line for _, line in others]
