"""Fused attention and recurrent cells on the simulated card agree with the CPU."""

import torch
import torch.nn.functional as F
from torch.nn.attention import SDPBackend, sdpa_kernel

torch.manual_seed(0)


def outputs_and_gradients(function, tensors, device, dtype=torch.float32):
    moved = [each.to(device, dtype).requires_grad_() for each in tensors]
    result = function(*moved)
    gradients = torch.autograd.grad(result.float().sin().sum(), moved)
    return [each.cpu().float() for each in (result, *gradients)]


def agrees_with_the_cpu(function, *tensors, dtype=torch.float32, backend=SDPBackend.MATH):
    expected = outputs_and_gradients(function, [each.clone() for each in tensors], "cpu")
    with sdpa_kernel(backend):
        found = outputs_and_gradients(function, tensors, "cuda", dtype)
    tolerance = 2e-2 if dtype == torch.float16 else 1e-4
    torch.testing.assert_close(found, expected, atol=tolerance, rtol=tolerance)


def causal(query, key, value):
    return F.scaled_dot_product_attention(query, key, value, is_causal=True)


heads = torch.randn(3, 2, 2, 16, 32)
for backend in (
    SDPBackend.FLASH_ATTENTION,
    SDPBackend.EFFICIENT_ATTENTION,
    SDPBackend.CUDNN_ATTENTION,
):
    agrees_with_the_cpu(causal, *heads, dtype=torch.float16, backend=backend)
bias = torch.randn(2, 2, 16, 16)
agrees_with_the_cpu(
    F.scaled_dot_product_attention, *heads, bias, backend=SDPBackend.EFFICIENT_ATTENTION
)
for kind in (torch.nn.LSTM, torch.nn.GRU):
    cell = kind(4, 3)
    agrees_with_the_cpu(
        lambda steps, cell=cell: cell.to(steps.device)(steps)[0], torch.randn(3, 2, 4)
    )
