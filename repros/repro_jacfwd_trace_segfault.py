# /// script
# dependencies = ["torch"]
#
# [tool.regtrack]
# version = 1
# title = "A second forward derivative through trace() crashes"
# issue = "https://github.com/pytorch/pytorch/issues/190856"
# tags = ["inductor", "crash"]
# devices = ["cpu"]
# affected = { cpu = ">=2.8,<2.14" }
#
# [tool.regtrack.signature]
# signal = "SIGSEGV"
# ///
"""Forward-over-forward derivative of a function using trace(m) * eye, on Inductor."""

import torch

torch.set_default_dtype(torch.float64)


def energy(m):
    shifted = m + m.trace() * torch.eye(4, dtype=m.dtype)
    return (1.0 / shifted).mean()


# Not jacfwd(jacfwd(energy)): on 2.16 that trips an internal assertion, or does not, depending on
# when Python collects garbage.
def slope(m):
    return torch.func.jvp(energy, (m,), (torch.ones(4, 4),))[1]


m = torch.linspace(0.2, 1.7, 16).reshape(4, 4)
second = torch.func.jacfwd(slope)
want = second(m)
torch.testing.assert_close(torch.compile(second)(m), want)
