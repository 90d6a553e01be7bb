"""Brings the checkpoints of earlier releases to today's format, one format at a time."""

import math
from itertools import product
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from scenetext_torch.settings import merged

HEADER = "scenetext_torch"
FORMAT = 2
_FORMAT_1_WORDS = Path(__file__).parent / "weights" / "format_1_words.pt"

# Format 1 had these as constants. They are spelled out, so that a new default cannot reach it.
_MARGIN = {"pixels": 2.5, "share": 0.15}
_EXTRACTION = {"size_power": 0.0, "sees_border": False}
_REREADING = {
    "first": {"widening": 1.0, "padding": 0.0},
    "legible": 0.9,
    "framings": [{"widening": 1.3, "padding": 0.0}],
    "turn_doubt": -3.0,
    "level_prior": 1.5,
}
_FORMAT_1_SETTINGS: dict[str, dict[str, Any]] = {
    "superpixel_crf": _EXTRACTION,
    "swt_crf": {
        "proposer": {"width_ratio": 5.0, "brightness_views": [], "chroma_views": []},
        "describer": {"faintness_scale": 100.0, "antialias": False},
        "unary_units": 0,
        "influence": {"least_aspect": 0.0},
        "nms_iou": 0.6,
        "linkage": "single",
        "recovery": {"widths": 20, "gate": 3.0, "strip": 0.25, "least_deviation": 15.0},
        "margin": _MARGIN,
    },
    "context_crf": {
        "network": {"widths": [16, 32, 48, 80, 112], "depths": [1, 2, 2, 2]},
        "reader": {"stem": 24, "stages": [[56, 1], [96, 1]], "width": 192, "summary": 64}
        | {
            "dilations": [1, 2, 2, 1],
            "frame_features": 112,
            "stretch": 1.0,
            "writes_unknown": False,
        },
        "scales": {"small_text_logit": -1.5, "zoom": 2.5, "further_passes": [0.6]}
        | {"closer_pixels": math.inf},
        "words": {"inference": {"iterations": 5, "damping": 0.4}, "least_confidence": 0.35}
        | {"context_weight": 1.0, "reread_odds": -10.0},
        "proposals": {"heatmap_logit": -0.3, "faint_logit": -2.0, "axis_weight": 20.0},
        "nms_iou": 0.6,
        "upright_prior": 5.0,
        "extraction": _EXTRACTION,
        "rereading": _REREADING,
        "given_rereading": _REREADING,
        "margin": _MARGIN,
    },
}


def migrate(contents: dict[str, Any]) -> dict[str, Any]:
    """Changes a checkpoint's model in place. Its run's config is `stored_config`'s job."""
    header = contents[HEADER]
    if header["format"] == 1:
        constants = _FORMAT_1_SETTINGS.get(header["model"], {})
        header |= {"format": 2, "settings": merged(constants, header["settings"])}
        if header["model"] == "context_crf" and "state_dict" in contents:
            contents["state_dict"] |= _no_language_model()
            _word_crf_for_confidence(contents)
        if header["model"] == "swt_crf" and "state_dict" in contents:
            _thresholds_as_perceptrons(header["settings"], contents["state_dict"])
    return contents


def _no_language_model() -> dict[str, Tensor]:
    """Format 1 had none. A given box's text confidence is then the product of its characters'."""
    none, first_cue = torch.zeros(0, dtype=torch.uint8), torch.eye(7)[0]
    state = {
        "language.words": none,
        "language.surprises": none,
        "language.checksum": torch.tensor(0),
    }
    state["language.weights"] = torch.tensor([1.0, 0, 0, 3, 0, 0])
    state["text_confidence.weights"] = first_cue
    return {f"model.{key}": value for key, value in state.items()}


def _word_crf_for_confidence(contents: dict[str, Any]) -> None:
    """Format 1 had a logistic confidence. A word CRF fitted to its networks takes that place."""
    state, added = contents["state_dict"], torch.load(_FORMAT_1_WORDS, weights_only=True)
    for name in product(("unread", "after_reading"), ("weights", "threshold")):
        state.pop("model.{}.{}".format(*name), None)
    state |= {f"model.word_potentials.{key}": value for key, value in added.items()}
    for optimizer in contents.get("optimizer_states", ()):
        groups = optimizer["param_groups"]
        count = sum(len(group["params"]) for group in groups)
        # Its parameters follow those of the learned terms.
        groups[-2]["params"] += range(count, count + len(added) - 1)  # All but its buffer.


def _thresholds_as_perceptrons(settings: dict[str, Any], state: dict[str, Tensor]) -> None:
    """Format 1 cut one cue for links and one for breaks. Its confidence was the third's first."""
    old = (state.pop(f"model.decisions.{name}") for name in ("support", "link", "word_gap"))
    support, link, gap = map(float, old)
    settings["least_support"] = support
    settings["proposer"] = settings["proposer"] | {"stroke_views": [*range(settings["scales"])]}
    links, gaps, words = torch.eye(11), torch.eye(13), torch.eye(18)
    # Its support rule asked for a sum of characterness: 0.7 in a word, and 1.5 in a line.
    filters = [0.7 * words[-1] - words[1], 1.5 * words[-1] - words[2]] * settings["support_rule"]
    perceptrons = {
        "same_line": [links[0] - link * links[-1]],
        "word_break": [gaps[0] - gap * gaps[-1]],
        "confidence": [words[0], *filters],
    }
    for name, rows in perceptrons.items():
        state[f"model.decisions.{name}.inputs"] = torch.stack(rows)
        state[f"model.decisions.{name}.outputs"] = torch.full([len(rows) - 1], -1e5)
    state["model.decisions.least_confidence"] = torch.tensor(1e-3)
