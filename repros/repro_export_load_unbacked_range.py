# /// script
# dependencies = ["torch"]
#
# [tool.regtrack]
# version = 1
# title = "Loading an exported program raises an unbacked lower bound to 2"
# issue = "https://github.com/pytorch/pytorch/issues/151809"
# tags = ["export", "unbacked"]
# affected = { cpu = "==2.8.*" }
#
# [tool.regtrack.signature]
# type = "AssertionError"
# message = 'lower bound changed from 0 to 2'
# ///
"""After export save and load, an unbacked size must still be allowed to be 0."""

import io
import os

import torch

device = os.environ.get("REGTRACK_DEVICE") or ("cuda" if torch.cuda.is_available() else "cpu")


class Blank(torch.nn.Module):
    def forward(self, length):
        return torch.empty(length.item(), device=device)


def lower_bound(program):
    output = next(n for n in program.graph.nodes if n.op == "output").args[0][0]
    size = output.meta["val"].shape[0].node
    return size.shape_env.var_to_range[size.expr].lower


original = torch.export.export(Blank(), (torch.tensor([7], device=device),))
blob = io.BytesIO()
torch.export.save(original, blob)
blob.seek(0)
before, after = lower_bound(original), lower_bound(torch.export.load(blob))
assert before == after, f"lower bound changed from {before} to {after} on load"
