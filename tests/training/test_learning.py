from pathlib import Path

import pytest
import torch
from hydra import compose, initialize_config_dir
from omegaconf import OmegaConf
from torchvision.transforms.functional import to_tensor

from scenetext_torch import load
from scenetext_torch.cli.run_config import TrainConfig, parse_config
from scenetext_torch.cli.train import make_task
from scenetext_torch.crf import LOSSES, Schedule
from scenetext_torch.data.rendering import RenderedScenes, Renderer, Style
from scenetext_torch.data.truth import word_crops
from scenetext_torch.swt.model import SwtCrf
from scenetext_torch.training.context.data import Step
from scenetext_torch.training.muon import orthogonalise
from scenetext_torch.training.swt.graphs import LabelledGraphs

VARIABLES = {"alphabet", "added", "fonts", "words", "backgrounds"}
CONFIGS = Path(__file__).parents[2] / "configs"


def task(*overrides):
    with initialize_config_dir(str(CONFIGS)):
        config = OmegaConf.to_container(compose("train", list(overrides)), resolve=True)
    return make_task(parse_config(TrainConfig, config, VARIABLES))[0]


@pytest.mark.parametrize("name", sorted(p.stem for p in (CONFIGS / "experiment").glob("*.yaml")))
def test_each_experiment_builds_its_model(name):
    built = task(f"experiment={name}")
    assert built.model.name.split("_")[0] == name.replace("reader", "context").split("_")[0]
    if name == built.model.name:
        assert built.model.settings == load(name).settings


@pytest.mark.parametrize("loss", ["marginal", "likelihood"])
def test_the_detectors_loss_reaches_each_weight_and_the_pixels(swt, loss):
    model, sample = SwtCrf(), RenderedScenes(Renderer(Style(blocks=8)), "test", 9)[2]
    model.recogniser = swt.recogniser
    image = (sample.image / 255).requires_grad_()
    candidates = model.propose([model.prepare(image)]).candidates
    graphs = LabelledGraphs.of(candidates, sample.truth, model.settings.influence)
    field = model.score(candidates, graphs.pairs, 1).field
    LOSSES[loss](field, graphs.matches.label, Schedule()).sum().backward()
    assert len(list(model.potentials.parameters())) == 8 < len(list(model.parameters()))
    for name, tensor in {"pixels": image, **dict(model.named_parameters())}.items():
        assert tensor.grad.isfinite().all() and tensor.grad.any(), name


def test_the_crfs_losses_alone_train_all_of_context_crf():
    learner = task("model=context_crf", "model.training.auxiliary_weight=0")
    model, shipped = learner.model.eval(), load("context_crf")
    model.network, model.recogniser = shipped.network, shipped.recogniser
    samples = list(RenderedScenes(Renderer(Style(192, 256, 14, 50)), "test", 4))
    words = [crop for sample in samples for crop in word_crops(sample)][:2]
    step = Step(
        [model.prepare(s.image, 1) for s in samples], [s.truth for s in samples], None, words
    )
    optimizer = torch.optim.Adam(model.parameters(), 3e-4)

    history = []
    for turn in range(6):
        losses, _ = learner.losses(step)
        assert {name for name, value in losses.items() if value} == {"crf", "words", "extraction"}
        optimizer.zero_grad()
        if turn == 0:
            through = [model.network.stem[0].weight, model.recogniser.body[0][0].weight]
            through += model.potentials.parameters()
            for loss in losses["crf"], losses["words"]:
                assert all(g.any() for g in torch.autograd.grad(loss, through, retain_graph=True))
        sum(losses.values()).backward()
        assert all(theta.grad.all() for theta in model.superpixel_potentials.parameters())
        optimizer.step()
        history.append(sum(losses.values()).item())
    assert history[-1] < 0.9 * history[0]


def test_stroke_logits_have_a_gradient_where_no_candidate_is(sign):
    batch = to_tensor(sign([], size=(90, 70))[0])[None].requires_grad_()
    output = load("context_crf")(batch)
    output.stroke_logits.sum().backward()
    assert output.stroke_logits.shape == (1, 1, 70, 90) and not output.text_map.any()
    assert batch.grad.any()


def test_orthogonalising_nears_the_polar_factor():
    matrix = torch.randn(40, 12)
    left, _, right = torch.linalg.svd(matrix, full_matrices=False)
    assert torch.linalg.matrix_norm(orthogonalise(matrix) - left @ right, 2) < 0.35
