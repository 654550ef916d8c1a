# /// script
# dependencies = ["torch"]
#
# [tool.regtrack]
# version = 1
# title = "torch.func.grad of masked_select fails an assertion"
# issue = "https://github.com/pytorch/pytorch/issues/196221"
# ///
import torch

torch._dynamo.config.capture_scalar_outputs = True
torch._dynamo.config.capture_dynamic_output_shape_ops = True


def f(x):
    return torch.func.grad(lambda t: t.masked_select(t > 0).sum())(x)


torch.testing.assert_close(
    torch.compile(f, fullgraph=True)(torch.tensor([1.0, -2.0, 3.0])),
    f(torch.tensor([1.0, -2.0, 3.0])),
)
