import csv
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from sklearn.metrics import f1_score

from scenetext_torch import load
from scenetext_torch.context.scan import scan_views
from scenetext_torch.context.text_kernels import TextKernels
from scenetext_torch.data.rendering import RenderedScenes, Renderer, Style
from scenetext_torch.data.rendering.rng import Rng
from scenetext_torch.data.truth import word_crops
from scenetext_torch.images import read_image
from scenetext_torch.inference.checkpoint import save
from scenetext_torch.metrics.scores import pixel_metrics
from scenetext_torch.ops.transfers import HOST
from scenetext_torch.training import pretraining
from scenetext_torch.training.context.network_phase import (
    DenseBatch,
    map_scores,
    shift_disagreement,
    varied,
)
from scenetext_torch.training.echoing import EchoedBatches


def echoed(turns, echoes, lag):
    batches = EchoedBatches(torch.arange(1000), range(1000), turns, echoes, lag, 0, HOST)
    return [int(batch) for batch in batches]


def test_each_batch_returns_after_its_lag():
    assert echoed(range(5), 1, 7) == [0, 1, 2, 3, 4]
    assert echoed(range(30, 39), 3, 4) == [10, 6, 2, 11, 7, 3, 12, 8, 4]


@pytest.mark.parametrize("start", [1, 7, 26, 61])
def test_a_resumed_run_sees_the_batches_of_an_unbroken_one(start):
    assert echoed(range(start, 90), 3, 4) == echoed(range(90), 3, 4)[start:]


def test_varied_crops_keep_their_own_targets():
    scenes = RenderedScenes(Renderer(Style(96, 96, 14, 30)), "varied", 24)
    batch = DenseBatch.of(list(scenes))
    changed, turned = varied(batch, Rng(0)), 0
    assert changed.images.min() >= 0 and changed.images.max() <= 1

    def shape(image):
        edges = image.float().diff(dim=2).abs().sum(0).flatten()
        return edges / edges.norm()

    originals = [(k, axes) for k in range(24) for axes in ((), (1, 2))]
    shapes = torch.stack([shape(batch.images[k].flip(axes)) for k, axes in originals])
    for row, image in enumerate(changed.images):
        source, axes = originals[(shapes @ shape(image)).argmax()]
        turned += bool(axes)
        for new, old in zip(changed.targets, batch.targets, strict=True):
            assert torch.equal(new[row], old[source].flip(axes))
    assert 0 < turned < 12


def test_maps_that_follow_the_shift_agree():
    logits = 6 * torch.randn(2, 2, 48, 48, generator=torch.manual_seed(0))
    assert shift_disagreement(logits, logits.roll((1, 3), (2, 3)), (2, 6)) < 1e-9
    assert shift_disagreement(logits, logits.roll((3, 1), (2, 3)), (2, 6)) > 0.3


def test_the_networks_validation_is_a_weighted_f_of_the_masks_that_have_labels(context):
    scenes = list(RenderedScenes(Renderer(Style(96, 128, 14, 30)), "scores", 3))
    unmasked = [replace(scene, truth=replace(scene.truth, mask=None)) for scene in scenes]
    scores = map_scores({"all": scenes, "boxes": unmasked}, context.network)
    images, true, _ = DenseBatch.of(scenes)
    planes = true.heatmaps, context.network(images).heatmaps > 0, true.heatmap_weights
    target, found, weights = (own[:, 1].flatten().float() for own in planes)
    expected = f1_score(target, found, sample_weight=weights)
    assert scores["f/all/centres"] == pytest.approx(expected, abs=1e-4) and expected > 0.3
    assert "f/all/strokes" in scores and "f/boxes/strokes" not in scores


def test_the_gradient_of_the_crf_reaches_the_poses(sign):
    model = load()
    image = model.prepare(read_image(sign()[0]), tiled=False)
    scan = scan_views(model.network, model.settings.scales, [image])
    crf = model.infer(model.propose(scan).candidates, TextKernels.of(scan.views, scan.maps), 1)
    (gradient,) = torch.autograd.grad(crf.log_odds.sum(), scan.maps.pose.pixels)
    assert gradient.isfinite().all()
    assert (gradient.abs().sum(0) > 0).all()


@pytest.mark.parametrize("iterations", [5, 0])
def test_the_closing_fit_changes_only_the_word_crf_in_all_that_a_run_writes(run, iterations):
    small = "data.training_scenes=4 data.validation_scenes=2 data.style.height=192"
    fit = " ".join(
        f"model.training.{own}" for own in ("epochs=0", "words.images=5", "words.steps=9")
    )
    greedy = f"+model.settings.words.inference.iterations={iterations}"
    run("train", f"model=context_crf init=context_crf {small} {fit} {greedy} run_dir=a")
    before, after = load().state_dict(), load("a/weights.pt").state_dict()
    changed = {key for key in before if not before[key].equal(after[key])}
    parts = {"node", "calibration", "pair"} if iterations else {"node", "calibration"}
    assert {tuple(key.split(".")[:2]) for key in changed} == {("word_potentials", p) for p in parts}
    for name in ("best", "last"):
        torch.testing.assert_close(load(f"a/{name}.ckpt").state_dict(), after, atol=0, rtol=0)


def test_the_closing_fit_of_strokes_repairs_spoiled_weights_and_nothing_else(run):
    spoiled = load()
    with torch.no_grad():
        spoiled.choice.weights.neg_()
    save(spoiled, Path("spoiled.pt"))
    small = "data.training_scenes=4 data.validation_scenes=2 data.style.height=192"
    fit = " ".join(
        f"model.training.{own}"
        for own in ("epochs=0", "strokes.steps=150", "strokes.rendered_scenes=2")
    )
    run("train", f"model=context_crf init=spoiled.pt {small} {fit} run_dir=a")
    fitted = load("a/weights.pt")
    before, after = spoiled.state_dict(), fitted.state_dict()
    changed = {key.split(".")[0] for key in before if not before[key].equal(after[key])}
    assert changed == {"superpixel_potentials", "choice"}
    renderer, rng = Renderer(Style()), Rng("strokes")
    crops = [crop for _ in range(4) for crop in word_crops(renderer.render(rng, "scene"))]

    def f(model):
        return np.mean([pixel_metrics(model.extract(c.image)[0], c.mask)["f"] for c in crops])

    assert f(spoiled) < 0.5 and f(fitted) > 0.75


def test_a_phase_logs_each_validation_once(run, monkeypatch):
    monkeypatch.setattr(pretraining, "_SAVE_EVERY", 1)
    monkeypatch.setattr(pretraining, "_VALIDATE_EVERY", 3)
    small = "data.training_scenes=2 data.validation_scenes=2 data.style.height=192"
    phase = " ".join(
        f"model.training.{own}" for own in ("epochs=0", "network.steps=5", "network.batch_size=1")
    )
    run("train", f"model=context_crf init=context_crf {small} {phase} logger=csv run_dir=a")
    (path,) = Path("a/network_logs").rglob("metrics.csv")
    rows = csv.DictReader(path.read_text("utf-8").splitlines())
    assert [row["step"] for row in rows if row["f/rendered/kernels"]] == ["2", "4"]
