"""A random forest as tensors."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from scenetext_torch.ops.containers import FittedModule


class Forest(FittedModule):
    """Trees over features that are bytes. Nodes lie in depth-first order, left child first."""

    feature: Tensor
    """The feature that each node tests; at a leaf, its class."""
    threshold: Tensor
    """Features below this go left, to the next node. A leaf's is 0."""
    jump: Tensor
    """How far on the right child lies. A leaf's is 0, so that it keeps what reaches it."""
    roots: Tensor
    depth: Tensor

    def __init__(self) -> None:
        node = torch.zeros(1, dtype=torch.int32)
        super().__init__(
            feature=node,
            threshold=node.byte(),
            jump=node.clone(),
            roots=node.clone(),
            depth=torch.tensor(0),
        )

    def adopt(self, forest: Any) -> None:
        """Takes the trees of a fitted scikit-learn forest."""
        trees = [estimator.tree_ for estimator in forest.estimators_]
        columns = []
        for tree in trees:
            leaf, node = tree.children_left < 0, np.arange(tree.node_count)
            if (tree.children_left != node + 1)[~leaf].any():
                raise ValueError("trees must be grown depth first")
            feature = np.where(leaf, forest.classes_[tree.value[:, 0].argmax(1)], tree.feature)
            threshold = (np.floor(tree.threshold) + 1) * ~leaf
            columns.append(np.stack([feature, threshold, (tree.children_right - node) * ~leaf]))
        features, thresholds, jumps = torch.from_numpy(np.concatenate(columns, 1))
        self.store(
            feature=features,
            threshold=thresholds,
            jump=jumps,
            roots=torch.tensor([0, *(tree.node_count for tree in trees[:-1])]).cumsum(0),
            depth=torch.tensor(max(tree.max_depth for tree in trees)),
        )

    def forward(self, features: Tensor, classes: int) -> Tensor:
        """N×classes votes, from N×F bytes. F is at least the count of classes."""
        node = self.roots.expand(len(features), -1).flatten()
        shape = len(features), len(self.roots)
        for _ in range(int(self.depth)):
            values = features.gather(1, self.feature.index_select(0, node).view(shape).long())
            left = values.flatten() < self.threshold.index_select(0, node)
            node = node + self.jump.index_select(0, node).masked_fill_(left, 1)
        leaves = self.feature.index_select(0, node).view(shape).long()
        return leaves.new_zeros(len(features), classes).scatter_add_(
            1, leaves, torch.ones_like(leaves)
        )
