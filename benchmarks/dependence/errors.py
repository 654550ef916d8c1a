"""Data-dependent errors, after public threads and the models of public libraries.

Each is written anew, and run as `python errors.py NAME`. Its docstring gives the right owner
(model-labelled) and what it follows.
"""

import sys

import torch
import torch.nn.functional as F


def compiled(function, *inputs):
    return torch.compile(function, fullgraph=True, backend="aot_eager")(*inputs)


def exported(function, *inputs):
    class Model(torch.nn.Module):
        def forward(self, *given):
            return function(*given)

    return torch.export.export(Model(), inputs).module()(*inputs)


def case_long_rope():
    """script: pytorch/pytorch#163791"""

    def angles(positions, short, long):
        length = positions.max() + 1
        if length > 16:
            factors = long
        else:
            factors = short
        return positions[:, None] / factors

    exported(angles, torch.arange(8), torch.rand(4) + 1, torch.rand(4) + 4)


def case_count_of_image_tokens():
    """script: pytorch/pytorch#147096"""

    def merge(embeddings, is_image, features):
        if embeddings[is_image].numel() != features.numel():
            raise ValueError("the images do not fit their tokens")
        return embeddings.masked_scatter(is_image[:, None], features)

    exported(merge, torch.randn(6, 4), torch.arange(6) < 2, torch.randn(2, 4))


def case_any_positions():
    """script: pytorch/pytorch#128906"""

    def embed(ids, table):
        positions = torch.nonzero(ids < 0)
        if len(positions.tolist()) > 0:
            ids = ids.clamp(min=0)
        return table[ids]

    exported(embed, torch.tensor([1, -1, 2, 0]), torch.randn(4, 3))


def case_halved_scalar():
    """script: pytorch/tutorials#3244"""

    def choose(count, values):
        number = count.item()
        if number // 2 >= 5:
            return values + 2
        else:
            return values * 5

    exported(choose, torch.tensor(32), torch.randn(4))


def case_few_hits():
    """script: pytorch/pytorch#135618"""

    def scale(values):
        hits = torch.where(values > 0)[0]
        if hits.numel() < 5:
            return values * 2
        return values / 2

    exported(scale, torch.randn(12))


def case_overflow():
    """script: pytorch/pytorch#180406"""

    def tame(hidden):
        if hidden.isinf().any() or hidden.isnan().any():
            limit = torch.finfo(hidden.dtype).max - 1000
            hidden = torch.clamp(hidden, min=-limit, max=limit)
        return hidden

    compiled(tame, torch.randn(3, 4))


def case_early_exit():
    """script: kornia/kornia#3788"""

    def grow(seeds):
        distance = torch.zeros_like(seeds)
        for step in range(1, 4):
            fresh = (F.max_pool1d(seeds[None], 3, 1, 1)[0] > 0) & (seeds <= 0)
            if not fresh.any():
                break
            distance = distance + step * fresh
            seeds = torch.where(fresh, 1.0, seeds)
        return distance

    compiled(grow, (torch.arange(8) == 2).float())


def case_padding_side():
    """script: huggingface/transformers#37944"""

    def pool(hidden, mask):
        is_padded_right = mask[:, -1].sum().item() != hidden.shape[0]
        if is_padded_right:
            raise ValueError("pad on the left")
        return hidden[:, -1]

    compiled(pool, torch.randn(2, 3, 4), torch.ones(2, 3, dtype=torch.long))


def case_truncated_normal():
    """torch: pytorch/pytorch#194768"""
    compiled(lambda weight: torch.nn.init.trunc_normal_(weight.clone()), torch.empty(8))


def case_binomial_divergence():
    """torch: pytorch/pytorch#194593"""

    def divergence(count, chance):
        one, other = (
            torch.distributions.Binomial(count, p, validate_args=False)
            for p in (chance, chance / 2)
        )
        return torch.distributions.kl_divergence(one, other)

    compiled(divergence, torch.tensor([4.0, 5.0]), torch.tensor([0.3, 0.6]))


def case_sampled_points():
    """torch: pytorch/pytorch#152791"""

    def sample(image):
        points = (image[0, 0] > 0).nonzero().float() / 4 - 1
        return F.grid_sample(image, points[None, :, None], align_corners=False)

    exported(sample, torch.randn(1, 1, 8, 8))


def case_attention_over_kept_rows():
    """torch: pytorch/pytorch#180202"""

    def attend(heads, mask, keep):
        heads = heads[keep]
        return F.scaled_dot_product_attention(heads, heads, heads, mask[keep])

    exported(attend, torch.randn(4, 2, 3, 8), torch.ones(4, 1, 3, 3).bool(), torch.arange(4) > 0)


def case_memory_of_useful_points():
    """torch: pytorch/pytorch#147672"""
    attention = torch.nn.MultiheadAttention(8, 2, batch_first=True).requires_grad_(False)

    def update(memory, padding, useful):
        memory = memory[useful]
        return attention(memory, memory, memory, key_padding_mask=padding[useful])[0]

    compiled(update, torch.randn(4, 3, 8), torch.zeros(4, 3).bool(), torch.arange(4) > 0)


def case_vocoder_of_predicted_length():
    """torch: OHF-Voice/piper1-gpl#148"""

    def vocode(frames, durations, kernel):
        stretched = frames.repeat_interleave(durations, 2)
        return F.conv_transpose1d(stretched, kernel, stride=2)

    exported(vocode, torch.randn(1, 4, 3), torch.tensor([2, 1, 3]), torch.randn(4, 2, 4))


def case_spline_in_range():
    """script: the splines of VITS"""

    def spline(inputs):
        if torch.min(inputs) < -5 or torch.max(inputs) > 5:
            raise ValueError("outside the domain")
        return inputs.tanh()

    exported(spline, torch.rand(6))


def case_idle_experts():
    """script: the experts of Mixtral"""

    def route(hidden, scores, weights):
        chosen = scores.argmax(1)
        result = torch.zeros_like(hidden)
        for expert in range(3):
            rows = torch.where(chosen == expert)[0]
            if rows.shape[0] == 0:
                continue
            result = result.index_add(0, rows, hidden[rows] @ weights[expert])
        return result

    compiled(route, torch.randn(6, 4), torch.randn(6, 3), torch.randn(3, 4, 4))


def case_no_padding():
    """script: the attention masks of transformers"""

    def weigh(scores, mask):
        if mask is not None and torch.all(mask == 1):
            return scores.softmax(-1)
        return (scores + (1 - mask) * -1e4).softmax(-1)

    exported(weigh, torch.randn(2, 4), torch.tensor([[1, 1, 1, 0], [1, 1, 1, 1]]))


def case_foreground_loss():
    """script: the detection loss of YOLO"""

    def loss(predicted, target, is_foreground):
        total = max(target.sum(), 1)
        value = predicted.new_zeros(())
        if is_foreground.sum():
            value = (predicted - target)[is_foreground].abs().sum() / total
        return value

    compiled(loss, torch.randn(6), torch.rand(6), torch.arange(6) > 2)


def case_windows():
    """script: the vision attention of Qwen2-VL"""

    def window_mask(hidden, ends):
        mask = torch.zeros(6, 6, dtype=torch.bool)
        bounds = ends.tolist()
        for start, end in zip(bounds, bounds[1:], strict=False):
            for row in range(start, end):
                mask[row, start:end] = True
        return mask.float() @ hidden

    exported(window_mask, torch.randn(6, 2), torch.tensor([0, 2, 6]))


def case_last_step():
    """script: the schedulers of diffusers"""

    def step(sample, noise, timestep):
        variance = 0
        if timestep > 0:
            variance = 0.1 * noise
        return sample * 0.9 + variance

    exported(step, torch.randn(4), torch.randn(4), torch.tensor(7))


def case_layer_drop():
    """script: the encoders of fairseq"""

    def encode(hidden, weight, draw):
        skips = bool(draw < 0.1)
        if not skips:
            hidden = (hidden @ weight).relu()
        return hidden

    exported(encode, torch.randn(2, 4), torch.randn(4, 4), torch.tensor(0.5))


def case_best_boxes():
    """script: the proposals of Detectron2"""

    def best(scores):
        scores = scores[scores > 0.2]
        return scores.topk(min(len(scores), 3)).values

    exported(best, torch.rand(10))


def case_sinkhorn():
    """script: the routers of Megatron"""

    def balance(cost):
        scale = torch.ones(4)
        error = torch.tensor(1.0)
        while error > 1e-3:
            previous = scale
            scale = 1 / (cost.sigmoid() / (cost.sigmoid() * scale).sum(1, keepdim=True)).sum(0)
            error = (previous - scale).abs().mean()
        return cost * scale

    compiled(balance, torch.randn(4, 4))


def case_longest_mask():
    """script: the masks of ESPnet"""

    def padding(lengths):
        longest = int(max(lengths.tolist()))
        return torch.arange(longest)[None] >= lengths[:, None]

    compiled(padding, torch.tensor([3, 5, 2]))


def case_language_adapter():
    """script: the adapters of X-MOD"""
    adapters = [torch.nn.Linear(4, 4).requires_grad_(False) for _ in range(3)]

    def adapt(hidden, language):
        return hidden + adapters[language.argmax().item()](hidden)

    compiled(adapt, torch.randn(2, 4), torch.tensor([0.1, 0.7, 0.2]))


torch.manual_seed(0)
globals()[f"case_{sys.argv[1]}"]()
