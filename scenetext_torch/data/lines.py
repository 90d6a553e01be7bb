"""Labels of whole lines. They say that there are gaps between words, but not just where."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from scenetext_torch.data.truth import Sample, TrueWord
from scenetext_torch.ops.geometry import sides
from scenetext_torch.results.drawing import lettering

_DOUBT = 0.45
"""A gap may lie this many heights from where the text's spacing puts it."""


def by_words(sample: Sample) -> Sample:
    """For training: each line becomes what is surely inside its words, and gaps to ignore."""
    words = (part for word in sample.truth.words for part in _parts(word))
    return replace(sample, truth=replace(sample.truth, words=tuple(words)))


def _parts(word: TrueWord) -> Iterator[TrueWord]:
    if not word.line or word.ignored or not word.text:
        yield word
        return
    length, height = sides(word.quad)
    text, doubt = word.text, _DOUBT * height / length

    def stretch(start: float, stop: float) -> np.ndarray:
        first, last = np.clip([start, stop], 0, 1)
        steps = np.array([first, last, last, first])[:, None]
        return word.quad[[0, 0, 3, 3]] * (1 - steps) + word.quad[[1, 1, 2, 2]] * steps

    # The font may be proportional or not, so a gap may be where either would put it.
    widths = np.cumsum([0, *map(lettering(32).getlength, text)])
    places = np.stack([widths / widths[-1], np.linspace(0, 1, len(widths))])
    start = 0.0
    for space in (index for index, character in enumerate(text) if character == " "):
        low, high = places[:, space].min() - doubt, places[:, space + 1].max() + doubt
        if low - start > doubt:
            yield TrueWord(stretch(start, low))
        else:
            low = start
        # It reaches over the ends of the parts, which are not the ends of words.
        yield TrueWord(stretch(low - doubt / 2, high + doubt / 2), ignored=True)
        start = high
    yield TrueWord(stretch(start, 1), ignored=1 - start <= doubt)
