"""The CRF alone, as a layer on your own features: here it denoises a picture of a disc."""

import torch
from torch import Tensor, nn

from scenetext_torch.crf import belief_propagation


class CrfLayer(nn.Module):
    def __init__(self, features: int) -> None:
        super().__init__()
        self.unary = nn.Linear(features, 2)
        self.pairwise = nn.Parameter(torch.zeros(2, 2))

    def forward(self, features: Tensor, edges: Tensor) -> Tensor:
        """N×2 marginals, from N×C features and 2×E edges."""
        pairwise = self.pairwise.expand(edges.shape[1], 2, 2)
        return belief_propagation(self.unary(features), edges, pairwise, iterations=10).nodes


def main() -> tuple[float, float]:
    torch.manual_seed(0)
    node = torch.arange(32 * 32).view(32, 32)
    across, down = torch.stack([node[:, :-1], node[:, 1:]]), torch.stack([node[:-1], node[1:]])
    edges = torch.cat([across.flatten(1), down.flatten(1)], 1)
    labels = ((node // 32 - 16) ** 2 + (node % 32 - 16) ** 2 < 150).flatten().long()

    def noisy() -> Tensor:
        return (2 * labels - 1 + 1.5 * torch.randn(len(labels)))[:, None]

    layer = CrfLayer(1)
    optimizer = torch.optim.Adam(layer.parameters(), 0.05)
    for _ in range(60):
        optimizer.zero_grad()
        nn.functional.nll_loss(layer(noisy(), edges).clamp(min=1e-6).log(), labels).backward()
        optimizer.step()

    fresh = noisy()
    alone = ((fresh[:, 0] > 0) == labels).float().mean().item()
    together = (layer(fresh, edges).argmax(1) == labels).float().mean().item()
    print(f"right: {alone:.2f} pixel by pixel, {together:.2f} with the CRF")
    return alone, together


if __name__ == "__main__":
    main()
