"""The share of true boxes that a reader reads right."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from scenetext_torch.data.truth import Samples, TrueWord
from scenetext_torch.ops.layers import fixed_weights
from scenetext_torch.ops.resampling import to_host_bytes
from scenetext_torch.reader.decoding import Vocabulary
from scenetext_torch.reader.network import Reader
from scenetext_torch.reader.reading import Rereading, TextRegion, read_lines
from scenetext_torch.training.reader.real import WordPatch

_TYPED = str.maketrans("‘’“”–—", "''\"\"--")
_MOST_WORDS = 800
"""Of each set, evenly spread."""


def letters_and_digits(text: str) -> str:
    """What the field compares in word accuracy: no case, spaces or punctuation."""
    return "".join(filter(str.isalnum, text.casefold()))


def true_words(samples: Samples) -> list[WordPatch]:
    words = []
    for index in range(len(samples)):
        image = to_host_bytes((sample := samples[index]).image)
        readable = (
            w for w in sample.truth.words if not w.ignored and letters_and_digits(w.text or "")
        )
        words += [WordPatch.of(image, word) for word in readable]
    return words[:: max(1, math.ceil(len(words) / _MOST_WORDS))]


def word_accuracies(sets: Mapping[str, Sequence[WordPatch]], reader: Reader) -> dict[str, float]:
    """By set, and their mean, from one reading of each word without the language model."""
    vocabulary, once, accuracies = Vocabulary(reader.alphabet), Rereading(turn_doubt=math.inf), {}
    for name, patches in sets.items():
        if patches:
            with fixed_weights():
                readings = read_lines(
                    reader,
                    [[TextRegion(p.image, p.word.quad)] for p in patches],
                    vocabulary.spell,
                    once,
                )
            pairs = zip(readings, patches, strict=True)
            right = [
                letters_and_digits(r.text) == letters_and_digits(p.word.text or "")
                for (r,), p in pairs
            ]
            accuracies[f"accuracy/{name}"] = float(np.mean(right))
    return accuracies | {"accuracy": float(np.mean(list(accuracies.values()) or 0))}


def reads_as(text: str, truth: TrueWord) -> bool:
    """Exactly, in all that the label tells. Labellers type ASCII quotes and dashes for any."""
    true = truth.text or ""
    if not truth.punctuated:
        text, true = ("".join(filter(str.isalnum, own)) for own in (text, true))
    if not truth.cased:  # Those sets' spaces are unreliable too.
        text, true = (own.upper().replace(" ", "") for own in (text, true))
    return text.translate(_TYPED) == true.translate(_TYPED)
