"""What context_crf's network misses, what it makes up, and how steady its words are."""

import argparse
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import numpy as np
from torch import Tensor

import scenetext_torch
from scenetext_torch.context.model import ContextCrf
from scenetext_torch.data.rendering import Renderer, Style
from scenetext_torch.data.rendering.rng import Rng
from scenetext_torch.data.sets import DATA_SETS
from scenetext_torch.data.truth import Sample
from scenetext_torch.images import find_images
from scenetext_torch.training.matching import count_characters, match, true_characters

TYPE_SIZES = 12, 14, 16, 20, 24, 30
LEAST_SIDE = 160
"""Of a strip without text."""


def printed_pages(fonts: Path, seed: str) -> Iterator[Sample]:
    renderer = Renderer(Style(documents=1), fonts)
    for kind in ("prose", "table", "receipt", "form", "screen") * 2:
        for size in TYPE_SIZES:
            yield renderer.document(Rng(seed := f"{seed}."), kind, kind, size)


def coverage(model: ContextCrf, samples: Iterable[Sample]) -> str:
    """The share of true characters that some candidate covers at IoU 0.5."""
    letters, covered = [], []
    for sample in samples:
        with model.predicting():
            candidates = model.detect_characters([model.prepare(sample.image)]).candidates
        count = count_characters(sample.truth)
        covered += np.isin(range(count), match(candidates, sample.truth).character).tolist()
        for word in (word for word in sample.truth.words if not word.ignored):
            cells = len(true_characters(word))
            letters += map(str.isalnum, word.text.ljust(cells, "a")[:cells])
    marks = np.mean(covered, where=~np.array(letters))
    return f"{np.mean(covered):.3f} of {len(covered)} characters; {marks:.3f} of their marks"


def same_words(model: ContextCrf, images: list[Tensor]) -> Iterator[tuple[str, float]]:
    def words(change: Callable[[Tensor], Tensor]) -> list[Counter[str]]:
        return [Counter(scene.text.split()) for scene in model.predict(map(change, images))]

    before = words(lambda image: image[:, :-1, :-1])
    for title, change in (
        ("a shift of one pixel", lambda image: image[:, 1:, 1:]),
        ("a half turn", lambda image: image[:, :-1, :-1].flip(1, 2)),
    ):
        kept = sum((one & other).total() for one, other in zip(before, words(change), strict=True))
        yield title, kept / sum(own.total() for own in before)


def bare_strips(samples: Iterable[Sample]) -> Iterator[Tensor]:
    """Of each photograph, the largest strip above, below or beside all its words."""
    for sample in samples:
        if sample.truth.words:
            corners, image = np.concatenate([w.quad for w in sample.truth.words]), sample.image
            left, top = (corners.min(0) - 8).clip(0).astype(int)
            right, bottom = (corners.max(0) + 8).astype(int)
            strips = image[:, :top], image[:, bottom:], image[..., :left], image[..., right:]
            if min((strip := max(strips, key=Tensor.numel)).shape[1:]) >= LEAST_SIDE:
                yield strip


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path("data"))
    parser.add_argument("--checkpoint", default="context_crf")
    parser.add_argument("--validation", action="store_true", help="to choose by; not published")
    options = parser.parse_args()
    data, model = options.data, scenetext_torch.load(options.checkpoint)

    def photographs(name: str) -> Iterator[Sample]:
        own, root = DATA_SETS[name], data / name
        return iter(own.training(root).validation if options.validation else own.test(root))

    pages = printed_pages(data / "held_out_fonts", f"print {options.validation}")
    print(f"Candidates of rendered print: {coverage(model, pages)}", flush=True)
    print(f"Candidates of ICDAR 2013: {coverage(model, photographs('icdar2013'))}", flush=True)
    for title, share in same_words(model, [own.image for own in photographs("icdar2003")]):
        print(f"Words of ICDAR 2003 that read the same after {title}: {share:.3f}", flush=True)
    for title, images in (
        ("Bare strips of ICDAR 2003", bare_strips(photographs("icdar2003"))),
        ("Backgrounds, which training has seen", find_images(data / "backgrounds")[::3]),
    ):
        found = [bool(scene.words) for scene in model.stream(images)]
        print(f"{title}: {sum(found)} of {len(found)} give a word", flush=True)


if __name__ == "__main__":
    main()
