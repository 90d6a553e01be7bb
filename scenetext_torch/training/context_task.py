"""Trains `context_crf`: the CRFs and the recogniser on a fixed network, then all of it together."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import torch
from torch import Tensor

from scenetext_torch.context.backbone import DenseMaps
from scenetext_torch.context.encoders import encoder_stages
from scenetext_torch.context.linking import LinkedCrfOutput
from scenetext_torch.context.model import ContextCrf
from scenetext_torch.context.scan import scan_views
from scenetext_torch.context.text_kernels import TextKernels
from scenetext_torch.data.rendering.rng import Rng
from scenetext_torch.data.truth import TrueWord
from scenetext_torch.detection.pool import image_of_pass, passes_of
from scenetext_torch.errors import InputError
from scenetext_torch.inference.checkpoint import load
from scenetext_torch.inference.detector import DetectOptions
from scenetext_torch.metrics.matching import MatchCounts, count_matches
from scenetext_torch.reader.network import Reader
from scenetext_torch.training.config import weighted
from scenetext_torch.training.context.config import ContextConfig
from scenetext_torch.training.context.data import (
    ContextDataModule,
    Step,
    mixed_crops,
    training_words,
    validation_crops,
)
from scenetext_torch.training.context.dense_targets import dense_losses
from scenetext_torch.training.context.fine_tuning import Anchor
from scenetext_torch.training.context.losses import candidate_losses
from scenetext_torch.training.context.network_phase import (
    DenseBatches,
    map_scores,
    network_losses,
    varied,
)
from scenetext_torch.training.context.reading_calibration import fit_decoding
from scenetext_torch.training.context.stroke_fitting import fit_strokes
from scenetext_torch.training.context.word_examples import WordExample
from scenetext_torch.training.context.word_fitting import (
    calibrate_words,
    fit_words,
    word_examples,
    word_samples,
)
from scenetext_torch.training.datamodule import ImageDataModule, MixtureDataModule, checked
from scenetext_torch.training.pretraining import Phase
from scenetext_torch.training.reader.data import ReaderBatches, recoloured
from scenetext_torch.training.reader.losses import reader_losses
from scenetext_torch.training.reader.real import word_patches
from scenetext_torch.training.reader.rendered import RenderedLines
from scenetext_torch.training.reader.validation import true_words, word_accuracies
from scenetext_torch.training.superpixel.data import LabelledCrops
from scenetext_torch.training.superpixel.losses import stroke_losses
from scenetext_torch.training.task import Task

_MAIN_LOOP = (
    "text_weight auxiliary_weight turned_share fixed_network_epochs "
    "steps_per_epoch batch_size learning_rate network_learning_rate crf_rate_factor fine_tuning"
).split()
_PHASE_LENGTHS = {"network": "steps", "reader": "steps", "words": "images", "strokes": "steps"}


class ContextTask(Task):
    model_name, Config = ContextCrf.name, ContextConfig
    model: ContextCrf
    config: ContextConfig
    anchor: Anchor | None = None
    """Only in fine-tuning."""

    def datamodule(self, images: ImageDataModule) -> ContextDataModule:
        if self.config.strokes.steps and not training_words(images):
            raise InputError(f"model.training.strokes needs masks, and {images.name} has none")
        return ContextDataModule(images, self.model.settings, self.config)

    def protocol(self, images: ImageDataModule) -> str:
        return "iou"

    def unused_settings(self, *, initialised: bool, epochs: int | None) -> dict[str, str]:
        unused = self.config.unused()
        if epochs == 0:
            idle = _MAIN_LOOP + ([] if self.config.strokes.steps else ["loss", "propagation"])
            unused |= dict.fromkeys(idle, "there are no epochs, only the phases before them")
        if self.anchor is None:
            unused["fine_tuning"] = "fine-tuning needs init=, and data other than the mixture"
        if initialised or not self.model.settings.network.encoder:
            unused["pretrained_encoder"] = "no torchvision backbone is trained from its start"
        for name, count in _PHASE_LENGTHS.items():
            if not (phase := vars(getattr(self.config, name)))[count]:
                keys = (f"{name}.{key}" for key in phase if key != count)
                unused |= dict.fromkeys(keys, f"model.training.{name}.{count} is 0")
        return unused

    def initialise(self, data: ContextDataModule) -> None:
        """Takes the shipped networks, except those that this run trains from the start."""
        shipped = load(ContextCrf.name)
        sizes = self.model.settings.network
        if sizes.encoder and self.config.pretrained_encoder:
            try:
                self.model.network.take_encoder(encoder_stages(sizes.encoder, pretrained=True)[0])
            except OSError as error:
                raise InputError(
                    f"cannot download the weights of {sizes.encoder} ({error}); "
                    "model.training.pretrained_encoder=false starts from random ones"
                ) from error
        if not self.config.network.steps:
            if sizes != shipped.settings.network:
                raise InputError("a network of other sizes needs model.training.network.steps")
            self.model.network.load_state_dict(shipped.network.state_dict())
            self.model.recogniser.load_state_dict(shipped.recogniser.state_dict())
            self.model.word_potentials.load_state_dict(shipped.word_potentials.state_dict())
        if not self.config.reader.steps:
            self.model.reader.adopt(shipped.reader)
        for name in ("language", "text_confidence"):
            getattr(self.model, name).load_state_dict(getattr(shipped, name).state_dict())

    def start_from(self, other: ContextCrf, images: ImageDataModule) -> None:
        if not self.config.reader.from_scratch:
            self.model.reader.adopt(other.reader)
        other.reader = self.model.reader
        super().start_from(other, images)
        self.anchor = None if isinstance(images, MixtureDataModule) else Anchor.of(other)

    def phases(self, images: ImageDataModule) -> Iterator[Phase]:
        config, model = self.config, self.model
        if config.network.steps:
            crops = mixed_crops(images, config.scenes, "network")
            yield Phase(
                "network",
                config.network,
                model.network,
                DenseBatches(crops, config.network.batch_size),
                network_losses,
                config.loss_weights,
                augment=varied,
                validate=partial(map_scores, validation_crops(images, crops.renderer)),
            )
        if config.reader.steps:
            yield self._reader_phase(images)

    def _reader_phase(self, images: ImageDataModule) -> Phase:
        reader, config = self.model.reader, self.config.reader
        rendered = RenderedLines(
            self.config.scenes, config, reader.alphabet, reader.settings.stretch
        )
        real = [(share, word_patches(own, reader.alphabet)) for share, own in images.word_sources()]
        held_back = {name: true_words(own) for name, own in images.reading_sets().items()}

        finish = partial(fit_decoding, self.model, config, rendered, images)
        return Phase(
            "reader",
            config,
            reader,
            ReaderBatches(rendered, real, f"reader {images.seed}"),
            reader_losses,
            config.loss_weights,
            augment=recoloured,
            validate=partial(word_accuracies, held_back),
            compile=Reader.compile_layers,
            finish=finish if config.language_samples else None,
        )

    def finish(self, images: ImageDataModule) -> bool:
        model, config, rng = self.model.eval(), self.config.words, Rng(f"words {images.seed}")
        if self.config.strokes.steps:
            fit_strokes(model, images, self.config, Rng(f"strokes {images.seed}"))
        if config.images:
            samples = word_samples(images, self.config.scenes, config, rng)
            fit_words(model, word_examples(model, samples, rng), config, rng)
            calibrate_words(model, images.dataset("validation"))
        return bool(config.images or self.config.strokes.steps)

    def on_train_epoch_start(self) -> None:
        joint = self.current_epoch >= self.config.fixed_network_epochs
        self.model.network.requires_grad_(joint)
        self.model.recogniser.train(not joint)

    def training_step(self, step: Step) -> Tensor:
        losses, graph_losses = self.losses(step)
        logged = {f"loss/{name}": value for name, value in losses.items()}
        self.log_dict(logged, on_epoch=True, on_step=False, batch_size=1)
        return self.log_loss(torch.stack(list(losses.values())).sum(), graph_losses)

    def losses(self, step: Step) -> tuple[dict[str, Tensor], Tensor]:
        """The weighted losses by name, and those of the papers' CRFs for each graph."""
        model, config = self.model, self.config
        torch.manual_seed(step.seed)
        passes = passes_of(step.images)
        scan = scan_views(model.network, model.settings.scales, passes)
        found = (
            model.propose(scan, config.turned_share).after_nms(model.settings.nms_iou).candidates
        )
        crf = model.infer(found, TextKernels.of(scan.views, scan.maps), len(passes))
        truths = [step.truths[image] for image in image_of_pass(step.images)]
        graphs, auxiliary = candidate_losses(crf, truths, config)
        own = {"crf": graphs.sum()}
        if weight := config.loss_weights.words:
            words_of = partial(self._word_example, crf, step)
            word_crf = model.word_potentials, model.settings.words.inference
            # Only the whole photograph's labels are used: crops have no further passes.
            photograph = words_of([len(step.images) - 1], step.truths[-1].words)
            own["words"] = weight / 2 * photograph.loss(*word_crf)
            if self.anchor and step.rendered:
                drift = self.anchor.word_drift(*word_crf, words_of(step.rendered))
                own["word_anchor"] = weight / 2 * config.fine_tuning.anchor_weight * drift
        if step.words:
            words = LabelledCrops.segmented(model, step.words)
            own["extraction"], each = stroke_losses(model, words, config.loss, config.propagation)
            graphs = torch.cat([graphs, each])
        if step.dense is not None:
            auxiliary |= dense_losses(
                DenseMaps.join(scan.main[: len(step.dense.strokes)]), step.dense
            )
        auxiliary = weighted(auxiliary, config.loss_weights)
        if self.anchor and step.dense is not None and step.rendered:
            crops = torch.stack([step.images[k].image for k in step.rendered]).to(self.device)
            now = DenseMaps.join([scan.main[k] for k in step.rendered])
            drift = self.anchor.drift(model.network, crops, now)
            auxiliary["anchor"] = config.fine_tuning.anchor_weight * drift
        return own | {k: config.auxiliary_weight * loss for k, loss in auxiliary.items()}, graphs

    def _word_example(
        self,
        crf: LinkedCrfOutput,
        step: Step,
        images: Sequence[int],
        truth: Sequence[TrueWord] = (),
    ) -> WordExample:
        """The rival words of some images, unread and read."""
        model, image = self.model, crf.candidates.image.clamp(max=len(step.images) - 1)
        other = ~torch.isin(image, image.new_tensor(images))
        crf = replace(crf, log_odds=crf.log_odds.masked_fill(other, -1e4))
        graphs = (
            model.word_graph(crf, step.images, DetectOptions(read=own)) for own in (False, True)
        )
        return WordExample.join([WordExample.of(own, truth) for own in graphs])

    def on_validation_epoch_start(self) -> None:
        self._counts: list[MatchCounts] = []

    def validation_step(self, batch: list[Any]) -> None:
        images, truths = zip(*checked(batch), strict=True)
        for truth, lines in zip(truths, self.model.detect(images), strict=True):
            words = [word for line in lines for word in line.words]
            self._counts.append(count_matches("iou", truth, words))

    def on_validation_epoch_end(self) -> None:
        if not self.trainer.sanity_checking:
            self.log_validation(MatchCounts.total(self._counts).metrics()["f"])

    def parameter_groups(self) -> list[dict[str, Any]]:
        model, config = self.model, self.config
        rate = self.optimization.optimizer.keywords.get("lr", config.learning_rate)
        rate *= config.fine_tuning.slowing if self.anchor else 1
        named = [*model.potentials.parameters(), *model.superpixel_potentials.parameters()]
        named += model.choice.parameters()
        return [
            {"params": list(model.network.parameters()), "lr": config.network_learning_rate},
            {"params": list(model.recogniser.parameters()), "lr": rate},
            {
                "params": [*model.terms.parameters(), *model.word_potentials.parameters()],
                "lr": rate,
            },
            {"params": named, "lr": config.crf_rate_factor * rate, "weight_decay": 0.0},
        ]

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        super().on_save_checkpoint(checkpoint)
        checkpoint["anchor"] = self.anchor.state if self.anchor else {}

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        super().on_load_checkpoint(checkpoint)
        self.anchor = Anchor(checkpoint["anchor"]) if checkpoint["anchor"] else None
