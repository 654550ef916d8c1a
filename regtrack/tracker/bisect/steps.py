"""Find each place in a line of builds at which a number changes, asking only for comparisons."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

from regtrack.tracker.bisect.noise import Difference

Pair = tuple[int, int]


@dataclass
class StepSearch:
    """One search for steps. `run` fills in `steps`, `unknown` and `gradual`."""

    measurable: Callable[[int], bool]
    compare: Callable[[int, int], Difference]  # each call takes new samples of a noisy number
    noisy: bool
    steps: dict[Pair, Difference] = field(default_factory=dict)
    unknown: list[Pair] = field(default_factory=list)
    gradual: list[Pair] = field(default_factory=list)  # it changes, but by no one step

    def _middle(self, low: int, high: int) -> int | None:
        inner = sorted(range(low + 1, high), key=lambda place: abs(2 * place - low - high))
        return next(filter(self.measurable, inner), None)

    def _narrow(self, low: int, high: int, whole: Difference, *, hasty: bool) -> bool:
        """`hasty` takes a half to hold what the other does not. Returns whether it found any."""
        middle = self._middle(low, high)
        if middle is None:  # of so many comparisons one may differ by chance, so ask again
            found = self.compare(low, high) if self.noisy else whole
            if found.answer == "different":
                self.steps[low, high] = found
            elif found.answer == "unknown":
                self.unknown.append((low, high))
            return found.answer != "same"
        left = self.compare(low, middle)
        accounts = (
            left.answer == "different" and abs(left.change - whole.change) < abs(whole.change) / 3
        )
        if hasty and (accounts or left.answer == "same"):
            right = Difference("same") if accounts else whole
        else:
            right = self.compare(middle, high)
        halves = {(low, middle): left, (middle, high): right}
        is_found = False
        for pair, half in halves.items():
            if half.answer == "different" and self._narrow(*pair, half, hasty=hasty):
                is_found = True
        if is_found:
            return True
        undecided = [pair for pair, half in halves.items() if half.answer == "unknown"]
        self.unknown += undecided
        return bool(undecided)

    def _stretch(self, low: int, high: int) -> None:
        whole = self.compare(low, high)
        if whole.answer == "unknown":
            self.unknown.append((low, high))
        if whole.answer != "different":
            return
        if self.noisy and self._narrow(low, high, whole, hasty=True):
            return
        if self._narrow(low, high, whole, hasty=False):
            return
        if self.compare(low, high).answer == "different":
            self.gradual.append((low, high))

    def run(self, size: int, landmarks: Sequence[int] = ()) -> "StepSearch":
        """Landmarks are all measured, since a number may go up and come down again."""
        first = next(filter(self.measurable, range(size)), None)
        if first is not None:
            last = next(filter(self.measurable, reversed(range(size))))
            marks = [
                place for place in landmarks if first < place < last and self.measurable(place)
            ]
            for low, high in pairwise(sorted({first, *marks, last})):
                self._stretch(low, high)
        return self
