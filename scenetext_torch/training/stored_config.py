"""The config of the run that wrote a checkpoint, in today's form."""

from collections.abc import Mapping
from typing import Any

from scenetext_torch.errors import InputError
from scenetext_torch.settings import merged

_TRAINING = "scenetext_torch.training"
_TASKS = {
    "swt_crf": "swt_task.SwtTask",
    "superpixel_crf": "superpixel_task.SuperpixelTask",
    "context_crf": "context_task.ContextTask",
}
_DATA_MODULES = {"rendered": "RenderedDataModule", "mixture": "MixtureDataModule"}
_FORMAT_1_CONSTANTS: dict[str, dict[str, Any]] = {
    "superpixel_crf": {"keep": "best"},
    "swt_crf": {
        "keep": "best",
        "unary": {"rate_factor": 1, "weight_decay": 0, "dropout": 0, "own_loss_weight": 0},
        "decisions": {"characterness": [-4, -3, -2, -1, 0], "break_units": 16, "l2": 0.001},
        "supplements": {"sets": [], "root": "data", "rendered_scenes": 0}
        | {"scenes": {"fonts": None, "backgrounds": None, "words": None, "style": {}}},
    },
    "context_crf": {
        "turned_share": 0.25,
        "crf_rate_factor": 5,
        "pretrained_encoder": False,
        "loss_weights": {"strokes": 1, "kernel": 1, "centres": 0.7, "small": 0.3, "pose": 0.7}
        | {"agreement": 0, "words": 0.05}
        | {"letters": 1, "clutter": 0.5, "upside_down": 0.5, "word_links": 1, "line_links": 0.25},
        "words": {"images": 0, "rendered_share": 0, "steps": 1, "batch_size": 1}
        | {"learning_rate": 1, "weight_decay": 0, "noise": 0, "from_scratch": False},
        "strokes": {"steps": 0, "rendered_scenes": 0, "batch_size": 1, "learning_rate": 1},
        "network": {"averaged_steps": 1, "echoes": 1, "echo_lag": 1, "compile": False},
    },
}
_FORMAT_1_READER = {
    "batch_size": 64,
    "learning_rate": 0.004,
    "averaged_steps": 1,
    "echoes": 1,
    "echo_lag": 1,
    "from_scratch": False,
    "compile": False,
    "loss_weights": {"spelling": 1, "boxes": 1, "kind": 2},
    "turned_share": 0.09,
    "rendered": {"sign": 1}
    | dict.fromkeys("prose receipt code rare display foreign clutter".split(), 0),
    "language_samples": 0,
    "languages": {},
}
"""Its phase is over by the time that there is a run to resume."""


def stored_config(path: object, contents: Mapping[str, Any]) -> dict[str, Any]:
    config = contents.get("hyper_parameters", {}).get("config")
    if config is None:
        raise InputError(f"{path} holds no training state; start from it with init= instead")
    return migrate_config(config)


def migrate_config(config: dict[str, Any]) -> dict[str, Any]:
    """Format 1 named no classes. It stored any optimiser or callbacks, but never used them."""
    model = config["model"]
    if "_target_" in model or "data" not in config:
        return config
    name, data = model["name"], config["data"]
    training = merged(_FORMAT_1_CONSTANTS[name], model["training"])
    optimizer = {"_target_": "torch.optim.Adam", "lr": training["learning_rate"]}
    scheduler: dict[str, Any] = {
        "_target_": f"{_TRAINING}.optimization.linear_decay",
        "total_steps": None,
    }
    if name == "context_crf":
        training["reader"] = _FORMAT_1_READER | {"steps": training["reader"]["steps"]}
        del training["fine_tuning"]["refitting"]
        optimizer |= {"_target_": f"{_TRAINING}.muon.Muon", "weight_decay": 0.03}
        scheduler |= {"warmup_steps": 100, "decay_share": 0.7}
        scheduler["_target_"] = f"{_TRAINING}.optimization.warmup_stable_decay"
    module = _DATA_MODULES.get(data["name"], "DatasetDataModule")
    if data["name"] == "rendered":
        data = data | {"root": None}
    kept = "trainer potentials seed init resume data_root run_dir".split()
    return {key: config[key] for key in kept} | {
        "model": model | {"_target_": f"{_TRAINING}.{_TASKS[name]}", "training": training},
        "data": data | {"_target_": f"{_TRAINING}.datamodule.{module}"},
        "optimizer": optimizer,
        "scheduler": scheduler,
    }
