"""A potential of your own: characters that stand on one baseline support each other.

    PYTHONPATH=docs/examples python train.py run_dir=runs/own \\
        +potentials.baseline._target_=own_potential.SharedBaseline
    python docs/examples/own_potential.py runs/own/best.ckpt sign.jpg
"""

import sys

import torch
from torch import Tensor, nn

import scenetext_torch
from scenetext_torch.detection.candidates import Candidates
from scenetext_torch.detection.graph import Pairs


class SharedBaseline(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.zeros(()))

    def forward(self, candidates: Candidates, pairs: Pairs) -> tuple[Tensor | None, Tensor | None]:
        """N×2 unary and E×2×2 pairwise log-potentials, or None for either. Label 1 is text."""
        first, second = candidates.size[pairs.edges, 1]
        step = (pairs.offset[:, 1] + (second - first) / 2) / first.maximum(second)
        level = torch.exp(-((step / 0.1) ** 2)) * (pairs.shared == 0)
        both_text = level.new_tensor([[0, 0], [0, 1]])
        return None, self.weight * level[:, None, None] * both_text


if __name__ == "__main__":
    model = scenetext_torch.load(sys.argv[1], potentials={"baseline": SharedBaseline()})
    print(f"weight {model.potentials.added.baseline.weight.item():.3f}")
    print(model.predict(sys.argv[2])[0].text)
