"""A month of nightlies made from a real wheel, with a planted regression and a later fix."""

from functools import partial

from tests.support.wheels import Repacker, make_wheel, real_wheel
from tests.support.world import with_header

MODULE = "torch/nn/functional.py"
_RELU = """
_stock_relu = relu
def relu(input, inplace=False):
    if {}:
        raise RuntimeError("relu cannot tell the size u0")
    return _stock_relu(input, inplace)
"""
PLANTED = _RELU.format("True")
# This one fails only beside a certain library, which stands for a change in compiled code.
GOOD = _RELU.format("__import__('os').path.exists(torch.__path__[0] + '/lib/planted.so')")
REPRO = with_header(
    "import torch\nassert torch.nn.functional.relu(torch.tensor(-1.0)) == 0\n",
    'signature = { type = "RuntimeError", message = "relu cannot tell" }',
)
DAYS, BUG_DAYS = range(1, 25), range(7, 18)


def version(day):
    return f"2.14.0.dev202606{day:02}+cpu"


def serve_nightlies(index, folder, *, faults):
    """Each wheel is made when it is first asked for. Returns the functions that make them."""
    repacker = Repacker(real_wheel(), folder, [MODULE])
    stock = repacker.originals[MODULE].decode()
    triton = make_wheel(folder, "triton", "3.8.0+git1234abcd", {"triton_stand_in.py": ""})
    index.add(triton.name, triton)
    metadata = next(name for name in repacker.originals if name.endswith("/METADATA"))
    pin = b"Requires-Dist: triton==3.8.0+git1234abcd\nRequires-Dist:"
    repacker.originals[metadata] = repacker.originals[metadata].replace(b"Requires-Dist:", pin, 1)
    troubles = {4: [403], 7: ["truncated", None], 12: [404], 18: [503, None]} if faults else {}
    makers = {}
    for day in (day for day in DAYS if not (faults and day in (3, 10, 15))):
        ending = "import nowhere\n" if faults and day == 13 else PLANTED * (day in BUG_DAYS)
        name = repacker.filename(version(day))
        makers[day] = partial(repacker.repack, folder, version(day), {MODULE: stock + ending})
        index.add(name, makers[day], *troubles.get(day, ()))
        if faults and day < 3:
            index.unlisted.add(name)
    return makers
