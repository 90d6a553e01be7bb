"""Guards each model's F on real validation photographs. A floor is about 0.01 under today's F."""

import pytest

from scenetext_torch import load
from scenetext_torch.evaluation.runner import evaluate
from scenetext_torch.training.datamodule import DatasetDataModule
from scenetext_torch.training.trainer import Trainers


@pytest.mark.parametrize(
    ("name", "data", "floors"),
    [
        ("context_crf", "icdar2003", {"icdar2003": 0.758, "iou": 0.859, "end_to_end": 0.735}),
        ("swt_crf", "icdar2003", {"icdar2003": 0.726, "iou": 0.693}),
        ("context_crf", "icdar2013", {"pixels": 0.909}),
        ("superpixel_crf", "icdar2013", {"pixels": 0.905}),
    ],
)
def test_f_on_the_validation_photographs(real_data, name, data, floors):
    trainer = Trainers({"accelerator": "cpu", "enable_progress_bar": False}).for_scoring()
    evaluated = evaluate(
        load(name), DatasetDataModule(data, real_data(data)), "validation", trainer
    )
    assert len(evaluated.results) >= 24
    for protocol, floor in floors.items():
        assert evaluated.metrics[protocol]["f"] >= floor, protocol
