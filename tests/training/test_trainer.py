import pytest
import pytorch_lightning as pl
import torch

from scenetext_torch import InputError, load
from scenetext_torch.training.callbacks import WAITING
from scenetext_torch.training.trainer import Trainers


@pytest.mark.parametrize("length", [{"max_epochs": 2}, {"max_epochs": -1, "max_steps": 5}])
def test_the_share_of_time_between_steps_is_logged(monkeypatch, length):
    """By a clock on which each of five batches takes 1 to make, and 4 to learn from."""
    clock = [1.0]
    monkeypatch.setattr("scenetext_torch.training.callbacks.perf_counter", lambda: sum(clock))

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

    trainer = Trainers(length | {"accelerator": "cpu"}).for_fitting()
    trainer.fit(Learner())
    assert trainer.callback_metrics[WAITING] == pytest.approx(4 / (4 + 5 * 4))


@pytest.mark.parametrize("devices", [[2], [2, 3]])
def test_a_process_scores_alone_on_its_own_gpu(monkeypatch, devices):
    monkeypatch.setattr("torch.cuda.device_count", lambda: 4)
    config = {"accelerator": "gpu", "devices": devices}
    alone = Trainers(config).alone(Trainers(config).for_fitting()).for_scoring()
    assert isinstance(alone.strategy, pl.strategies.SingleDeviceStrategy)
    assert alone.strategy.root_device == torch.device("cuda", 2)


@pytest.fixture
def gpus(monkeypatch):
    """Two, as far as building a trainer can tell."""
    monkeypatch.setattr("torch.cuda.device_count", lambda: 2)
    monkeypatch.setattr("torch.cuda.is_available", lambda: True)


def test_a_gpu_is_used_unless_the_config_names_the_processor(gpus):
    for accelerator, device in (None, "cuda"), ("cpu", "cpu"):
        trainer = Trainers({"accelerator": accelerator, "devices": 1}).for_fitting()
        assert trainer.strategy.root_device.type == device


def test_processes_share_the_gpus_evenly(gpus):
    strategy = Trainers({"devices": 2}).for_scoring(processes_per_device=3).strategy
    assert sorted(device.index for device in strategy.parallel_devices) == [0, 0, 0, 1, 1, 1]
    assert strategy.num_processes == 6 and strategy.process_group_backend == "gloo"


def test_deterministic_training_is_refused_on_cuda(gpus):
    with pytest.raises(InputError, match="grid_sample"):
        Trainers({"devices": 1, "deterministic": True}).for_fitting()


def test_mixed_precision_trains_every_phase_and_others_are_refused(run):
    steps = "network.steps=1 reader.steps=1 epochs=1 steps_per_epoch=1 batch_size=1".split()
    options = " ".join(f"model.training.{option}" for option in steps)
    small = "data.training_scenes=2 data.validation_scenes=1 +trainer.precision=bf16-mixed"
    run("train", f"model=context_crf init=context_crf {options} {small} run_dir=a")
    assert load("a/last.ckpt").named_weights() != load().named_weights()
    with pytest.raises(InputError, match="bf16-mixed"):
        Trainers({"precision": "bf16-true"}).for_fitting()


@pytest.mark.parametrize("strategy", ["auto", "ddp", "ddp_spawn", "ddp_fork"])
def test_processes_last_for_the_whole_run(strategy):
    one, two = (
        Trainers({"accelerator": "cpu", "devices": count, "strategy": strategy})
        .for_fitting()
        .strategy
        for count in (1, 2)
    )
    assert isinstance(one, pl.strategies.SingleDeviceStrategy)
    assert isinstance(two.launcher, pl.strategies.launchers._SubprocessScriptLauncher)
