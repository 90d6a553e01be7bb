import pytest
import pytorch_lightning as pl
import torch

from scenetext_torch.training.trainer import WAITING, make_trainer


@pytest.mark.parametrize("length", [{"max_epochs": 2}, {"max_epochs": -1, "max_steps": 5}])
def test_the_share_of_time_between_steps_is_logged(monkeypatch, length):
    """By a clock on which each of five batches takes 1 to make, and 4 to learn from."""
    clock = [1.0]
    monkeypatch.setattr("scenetext_torch.training.trainer.perf_counter", lambda: sum(clock))

    class Learner(pl.LightningModule):
        def __init__(self):
            super().__init__()
            self.weight = torch.nn.Parameter(torch.ones(()))

        def train_dataloader(self):
            return torch.utils.data.DataLoader(range(5), collate_fn=lambda _: clock.append(1) or 0)

        def training_step(self, batch):
            clock.append(4)
            return self.weight.square()

        def configure_optimizers(self):
            return torch.optim.SGD(self.parameters(), 0.1)

    trainer = make_trainer(length, accelerator="cpu", logger=False, enable_checkpointing=False)
    trainer.fit(Learner())
    assert trainer.callback_metrics[WAITING] == pytest.approx(4 / (4 + 5 * 4))
