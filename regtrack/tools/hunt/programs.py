"""Programs over unbacked sizes: which ones a seed gives, and which are simpler than a given one."""

import itertools
import random
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from regtrack.tools.hunt.parts import (
    LAYOUTS,
    MARKED,
    MODES,
    PRODUCERS,
    STEPS,
    Mode,
    Operator,
    OperatorSample,
    Tensor,
)

_PLAIN_PRODUCER = "nonzero"
# Stands in where a cause lies before the operator or after it.
_CLONE = Operator("clone", (), differentiable=True, is_listed=False)
_ROWS, _MATRIX = (
    OperatorSample("{0}.clone()", (Tensor(shape, "torch.float32", -9, 9),))
    for shape in ((5,), (5, 3))
)
_ROUNDS = 12  # so many programs are drawn for each operator, on average


@dataclass(frozen=True)
class Program:
    """It cuts an operator's sample along `dim`, compiles once, and compares with eager."""

    operator: Operator
    sample: OperatorSample
    dim: int
    mode: Mode
    device: str
    producer: str = _PLAIN_PRODUCER
    layout: str = LAYOUTS[0]
    steps: tuple[str, ...] = ()
    backward: bool = False
    # These are known once eager has run it.
    sizes: tuple[int, ...] = ()  # those that eager accepts
    is_rank_data: bool = False  # its results differ in number or rank from size to size

    @property
    def size(self) -> int:
        return self.sample.tensors[0].shape[self.dim]

    @property
    def is_plain(self) -> bool:
        """Whether it says something of its operator alone."""
        return (self.producer, self.layout, self.steps) == (_PLAIN_PRODUCER, LAYOUTS[0], ())

    @property
    def subject(self) -> str:
        """What is to blame if no simpler program fails: the last thing that it does."""
        if self.steps:
            return self.steps[-1]
        return self.producer if self.operator is _CLONE else self.operator.name


def plain_program(operator: Operator, mode: Mode, device: str) -> Program:
    sample = operator.samples[0]
    backward = operator.differentiable and mode != "export"
    return Program(operator, sample, sample.dims_to_cut[0], mode, device, backward=backward)


def _drawn(operator: Operator, device: str, chance: random.Random) -> Program:
    sample = chance.choice(operator.samples)
    (mode,) = chance.choices(MODES, weights=(5, 2, 3))
    producers = [each for each in PRODUCERS if (each, mode) != (MARKED, "export")]
    return Program(
        operator,
        sample,
        chance.choice(sample.dims_to_cut),
        mode,
        device,
        producer=chance.choice(producers),
        layout=chance.choice([LAYOUTS[0], *LAYOUTS]),
        steps=tuple(chance.sample(list(STEPS), chance.randrange(3))),
        backward=operator.differentiable and mode != "export" and chance.random() < 0.6,
    )


def _of_one_step(device: str) -> Iterator[Program]:
    """Each step once without the backward, and with it after each producer."""
    for step in STEPS:
        alone = Program(_CLONE, _MATRIX, 0, MODES[0], device, steps=(step,))
        yield alone
        yield from (replace(alone, producer=each, backward=True) for each in PRODUCERS)


def _of_two_steps(device: str) -> Iterator[Program]:
    for steps in itertools.permutations(STEPS, 2):
        yield Program(_CLONE, _ROWS, 0, MODES[0], device, steps=steps)


def _novelty(operators: Sequence[Operator]) -> list[float]:
    """For each: 1 if it alone reaches some ATen operator, and 1/n if n or more reach all of its."""
    reachers = Counter(name for operator in operators for name in operator.reaches)
    return [
        1 / min((reachers[name] for name in operator.reaches), default=len(operators))
        for operator in operators
    ]


def programs(
    operators: Sequence[Operator], device: str, seed: int, *, only_these: bool
) -> Iterator[Program]:
    """Each part by itself, the cheap ones first, and then drawn mixtures.

    Operators that reach code of their own come before the others, and are drawn more often.
    """
    chance = random.Random(seed)
    usable = [operator for operator in operators if operator.samples]
    chance.shuffle(usable)
    novelty = _novelty(usable)
    ranked = [usable[place] for place in sorted(range(len(usable)), key=lambda n: -novelty[n])]
    for mode in MODES:
        yield from (plain_program(operator, mode, device) for operator in ranked)
        if mode == MODES[0] and not only_these:
            yield from _of_one_step(device)
            yield from _of_two_steps(device)
    for _ in range(_ROUNDS * len(usable)):
        (operator,) = chance.choices(usable, novelty)
        yield _drawn(operator, device, chance)


def simpler(program: Program) -> list[Program]:
    """The program with one part taken out or made plain. What saves most time comes first."""
    steps = program.steps
    candidates = [
        replace(program, mode=MODES[0]),
        *(replace(program, steps=steps[:n] + steps[n + 1 :]) for n in reversed(range(len(steps)))),
        replace(program, layout=LAYOUTS[0]),
        replace(program, producer=_PLAIN_PRODUCER),
        replace(program, backward=False),
    ]
    if not program.is_plain:
        sample = OperatorSample("{0}.clone()", program.sample.tensors[:1])
        candidates.append(replace(program, operator=_CLONE, sample=sample))
    return [each for each in candidates if each != program]
