# /// script
# dependencies = ["torch"]
#
# [tool.regtrack]
# version = 1
# title = "get_fill_order guards on an unbacked stride"
# issue = "https://github.com/pytorch/pytorch/pull/189059"
# ///

from torch._inductor.ir import get_fill_order
from torch.fx.experimental.symbolic_shapes import ShapeEnv

get_fill_order([ShapeEnv().create_unbacked_symint(), 1])
