# /// script
# dependencies = ["torch"]
#
# [tool.regtrack]
# version = 1
# title = "An LSTM over packed sequences does not export"
# issue = "https://github.com/pytorch/pytorch/issues/112044"
# tags = ["export", "unbacked"]
# affected = { cpu = ">=2.8" }
# note = "The signature is this script's first error; the report may show a later one."
#
# [tool.regtrack.signature]
# type = "TypeError"
# message = 'zeros\(\): argument .size. failed to unpack'
# ///
"""Export an LSTM over packed sequences whose lengths are data."""

import os

import torch
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

device = os.environ.get("REGTRACK_DEVICE") or ("cuda" if torch.cuda.is_available() else "cpu")


class Encoder(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.lstm = torch.nn.LSTM(4, 3, batch_first=True, device=device)

    def forward(self, tokens, lengths):
        packed = pack_padded_sequence(tokens, lengths.cpu(), batch_first=True)
        return pad_packed_sequence(self.lstm(packed)[0], batch_first=True)[0]


net, args = (
    Encoder().eval(),
    (torch.randn(2, 5, 4, device=device), torch.tensor([5, 3], device=device)),
)
torch.testing.assert_close(torch.export.export(net, args).module()(*args), net(*args))
