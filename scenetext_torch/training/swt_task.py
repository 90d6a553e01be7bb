"""Learns the weights of Pan et al.'s detector."""

from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from scenetext_torch.crf import Schedule, marginal_loss
from scenetext_torch.data.rendering.rng import Rng
from scenetext_torch.detection.assembly import assemble
from scenetext_torch.inference.checkpoint import load
from scenetext_torch.inference.detector import DetectOptions
from scenetext_torch.metrics import WordScore
from scenetext_torch.results.scene import words_of
from scenetext_torch.swt.model import SwtCrf
from scenetext_torch.training.datamodule import ImageDataModule
from scenetext_torch.training.swt.config import SwtConfig
from scenetext_torch.training.swt.data import ImageGraphs, SwtDataModule
from scenetext_torch.training.swt.decisions import fit_decisions
from scenetext_torch.training.swt.graphs import LabelledGraphs
from scenetext_torch.training.swt.recogniser import fit_recogniser, glyph_features, read_glyphs
from scenetext_torch.training.task import Task


class SwtTask(Task):
    model_name, Config = SwtCrf.name, SwtConfig
    model: SwtCrf
    config: SwtConfig
    _from_scratch = False
    _fitted_at = -1
    """The step at which the decisions were last fitted."""

    def datamodule(self, images: ImageDataModule) -> SwtDataModule:
        return SwtDataModule(images, self.model, self.config)

    def unused_settings(self, *, initialised: bool, epochs: int | None) -> dict[str, str]:
        unused = self.config.unused()
        if self.model.settings.rounds == 1:
            unused["recover_every"] = "there is one round"
        if self.model.unary is None:
            unused["unary"] = "there is no learned unary"
        if not self.config.supplements.sets:
            unused["supplements.root"] = "there are no supplementary sets"
        if not self.config.supplements.rendered_scenes:
            unused["supplements.scenes"] = "supplements.rendered_scenes is 0"
        if initialised:
            unused["recogniser"] = "init= gives the recogniser"
        elif self.config.recogniser.glyphs is None:
            reason = "without glyphs, the recogniser is the shipped one"
            unused |= {"recogniser.trees": reason, "recogniser.dimensions": reason}
        return unused

    def initialise(self, data: SwtDataModule) -> None:
        config, seed = self.config.recogniser, data.images.seed
        if config.glyphs is None:
            self.model.recogniser.load_state_dict(load("swt_crf").recogniser.state_dict())
        else:
            rng = Rng(seed)
            features = [glyph_features(part, rng) for part in read_glyphs(Path(config.glyphs))]
            fit_recogniser(self.model.recogniser, features, config.trees, config.dimensions, seed)
        self._from_scratch = True

    def on_fit_start(self) -> None:
        """Only now is the model on its device, where the candidates are to be kept."""
        if self._from_scratch and (unary := self.model.unary):
            examples = self.data.training_set
            unary.standardise(torch.cat([own.first.candidates.features for own in examples]))

    def parameter_groups(self) -> list[dict[str, Any]]:
        groups: list[dict[str, Any]] = [{"params": list(self.model.potentials.parameters())}]
        if unary := self.model.unary:
            config = self.config.unary
            rate = self.optimization.optimizer.keywords.get("lr", self.config.learning_rate)
            own = {"lr": config.rate_factor * rate, "weight_decay": config.weight_decay}
            groups.append({"params": list(unary.parameters()), **own})
        return groups

    def on_train_epoch_start(self) -> None:
        if self.current_epoch and self.current_epoch % self.config.recover_every == 0:
            self.data.recover()

    def training_step(self, graphs: LabelledGraphs) -> Tensor:
        config, labels = self.config, graphs.matches.label
        torch.manual_seed(self.data.images.seed << 32 | self.global_step)  # For resuming.
        scored = graphs.candidates, graphs.pairs, graphs.images
        field = self.model.score(*scored, config.unary.dropout).field
        total = losses = config.crf_loss(field, labels)
        if self.model.unary:
            alone = marginal_loss(field, labels, Schedule(0), config.text_weight)
            total = losses + config.unary.own_loss_weight * alone
        return self.log_loss((total * graphs.image_weights).mean(), losses)

    def on_train_epoch_end(self) -> None:
        self._fit_decisions()

    def on_validation_epoch_start(self) -> None:
        self._fit_decisions()
        self.score = WordScore(self.protocol(self.data.images), sync_on_compute=False)

    def validation_step(self, examples: list[ImageGraphs]) -> None:
        model = self.model
        for example in examples:
            example.recover(model)  # Afresh, so that the F is that of prediction.
        graphs = LabelledGraphs.join([example.last for example in examples])
        crf = model.infer(graphs.candidates, graphs.images, graphs.pairs)
        words, sizes = model.find_words(crf, (), DetectOptions()), [e.size for e in examples]
        for lines, example in zip(
            assemble(words, sizes, model.settings.margin), examples, strict=True
        ):
            self.score.update(words_of(lines), example.truth.words)

    def on_validation_epoch_end(self) -> None:
        self.log_validation(float(self.score.compute()["f"]))

    def _fit_decisions(self) -> None:
        if self._fitted_at != self.global_step and not self.trainer.sanity_checking:
            protocol = self.protocol(self.data.images)
            fit_decisions(self.model, self.data.training_set, self.config.decisions, protocol)
            self._fitted_at = self.global_step
