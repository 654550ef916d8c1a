"""Bugs of the corpus, each buried in a realistic script of over 100 lines."""

from pathlib import Path
from string import Template
from typing import NamedTuple

from regtrack.tracker.catalog.header import write_header
from regtrack.tracker.model.header import Header, Oracle

SCALARS = "torch._dynamo.config.capture_scalar_outputs = True"
TRIPLE = """
seen = []


class Triple(torch.autograd.Function):
    @staticmethod
    def forward(ctx, t):
        out = t * 2
        out += t
        seen.append(1)
        return out

    @staticmethod
    def backward(ctx, upstream):
        return upstream * 3
"""
EXPORT = "torch.export.export(model, (example, counts), strict=False).module()"


class Buried(NamedTuple):
    """One bug, and the pieces of code that plant it in a host script."""

    host: str
    failing: str
    good: str
    use: str
    setup: str = ""
    options: str = ", fullgraph=True"
    deploy: str = "torch.compile(model, fullgraph=True)"
    between: str = "images = images.contiguous()"
    oracle: tuple[Oracle, ...] = ()


BUGS = {
    "slice_bounds_proved_later": Buried(
        "detector",
        "2.11.0",
        "2.12.1",
        "sizes = counts.tolist()\nused = sum(sizes)\n"
        "filler = rows.new_zeros(rows.shape[0] - used, rows.shape[1])\n"
        "rows = torch.cat([*rows[:used].split(sizes), filler])",
        SCALARS,
    ),
    "add_tensor_alpha": Buried(
        "detector",
        "2.12.1",
        "2.13.0",
        "rows = rows.relu().add(rows.mean(0), alpha=self.gain - 0.5)",
    ),
    "autograd_fn_inplace_zero_grad": Buried(
        "experts",
        "2.11.0",
        "2.12.1",
        "rows = Triple.apply(rows) / 3",
        TRIPLE,
        options="",
        oracle=("eager",),
    ),
    "class_attr_stale": Buried(
        "detector",
        "2.11.0",
        "2.12.1",
        "rows = rows * Calibration.temperature",
        "\n\nclass Calibration:\n    temperature = 1.0",
        between="Calibration.temperature = 1.0 + number",
    ),
    "cond_inner_dim_mismatch": Buried(
        "detector",
        "2.13.0",
        "2.14.1",
        "prior = torch.cond(\n    torch.tensor(True),\n"
        "    lambda: torch.ones(rows.shape[0], counts.shape[0]),\n"
        "    lambda: torch.zeros(rows.shape[0], features.shape[1]),\n)\n"
        "rows = rows + prior.sum(1, keepdim=True)",
        deploy="torch.compile(model, fullgraph=True, dynamic=True)",
    ),
    "export_slice_by_tensor": Buried(
        "detector",
        "2.12.1",
        "2.13.0",
        "rows = rows + rows[:, : counts.max()].sum(1, keepdim=True)",
        deploy=EXPORT,
    ),
    "slice_nonzero_output": Buried(
        "detector",
        "2.8.0",
        "2.9.1",
        "rows = rows + torch.nonzero(rows > -1)[:-1].float().mean()",
        "torch._dynamo.config.capture_dynamic_output_shape_ops = True",
    ),
    "inplace_slice_tensor_bound": Buried(
        "detector",
        "2.13.0",
        "2.14.1",
        "mask = torch.zeros(2, 7, 9)\nmask[0, : counts[0], :"
        " counts[1]] = 1.0\nrows = rows * mask.mean()",
    ),
}


def script(name: str) -> str:
    bug = BUGS[name]
    text = (Path(__file__).with_name("buried") / f"{bug.host}.txt").read_text()
    parts = bug._asdict() | {"use": bug.use.replace("\n", "\n" + " " * 8)}
    return write_header(Header(oracle=bug.oracle), ("torch",)) + Template(text).substitute(parts)
