"""A mixture-of-experts layer in PyTorch, from the router's logits to its output, with no wait for the device."""

import torch

from dpsort import moe


def expert_layer(x: torch.Tensor, gate: torch.Tensor, experts: torch.Tensor, k: int, block: int = 16) -> torch.Tensor:
    """`x` is [tokens, width], `gate` is [width, E], and `experts` is [E, width, width]."""
    weights, indices = moe.route(x @ gate, k)
    order, _, block_experts = moe.group_by_expert(indices, len(experts), block=block)

    # Padding names one token past the last, which is all zeros. A fused kernel would skip the blocks of expert -1.
    rows = torch.cat([x, x.new_zeros(1, x.shape[1])])[order // k]
    products = rows.unflatten(0, (-1, block)) @ experts[block_experts.clamp(min=0)]

    by_choice = x.new_zeros(indices.numel() + 1, x.shape[1]).index_put((order,), products.flatten(0, 1))
    return (by_choice[:-1].unflatten(0, indices.shape) * weights[..., None]).sum(1)


if __name__ == "__main__":
    device = "cuda" if torch.cuda.is_available() else "cpu"
    shapes = (100, 32), (32, 8), (8, 32, 32)
    print(expert_layer(*(torch.randn(shape, device=device) for shape in shapes), k=2).shape)
