import os
from pathlib import Path

import pytest
import torch

from scenetext_torch.training.datamodule import RenderedDataModule


def pieces(index):
    picture = torch.full((4, 5, 3), index, dtype=torch.uint8).permute(2, 0, 1)
    return picture, [torch.arange(k) * index for k in range(40)], f"image {index}"


@pytest.mark.skipif(not Path("/proc/self/fd").exists(), reason="counts open files as Linux does")
def test_what_workers_send_arrives_whole_and_holds_no_files_open():
    before = len(os.listdir("/proc/self/fd"))
    batches = RenderedDataModule(batch_size=32, workers=1).transformed(range(70), pieces)
    kept = [item for batch in batches for item in batch]
    assert len(os.listdir("/proc/self/fd")) < before + 20 and len(kept) == 70
    for index, (picture, rows, name) in enumerate(kept):
        torch.testing.assert_close((picture, rows), pieces(index)[:2], check_stride=True)
        assert name == f"image {index}"
