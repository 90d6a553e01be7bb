"""A scene's words as the text of a result file."""

import json
from collections.abc import Callable, Iterable
from typing import NamedTuple

from scenetext_torch.results.scene import Scene, Word


class Format(NamedTuple):
    write: Callable[[Scene], str]
    prefix: str
    suffix: str
    """Around an image's stem, in the name of its file."""


def icdar2013_rows(words: Iterable[Word]) -> str:
    """`left,top,right,bottom,word`, all inclusive."""
    boxes = ((word.box, word.text) for word in words)
    return "\n".join(
        _row((x, y, max(x, r - 1), max(y, b - 1)), text) for (x, y, r, b), text in boxes
    )


def icdar2015_rows(words: Iterable[Word]) -> str:
    """`x1,y1,…,x4,y4,word`, clockwise."""
    return "\n".join(_row([v for corner in word.quad for v in corner], word.text) for word in words)


def _row(numbers: Iterable[int], text: str) -> str:
    # Readers strip the quotes around a word, and a separator could start more numbers.
    if not set(text).isdisjoint('", '):
        text = '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"'
    return ",".join([*map(str, numbers), *filter(None, [text])])


FORMATS = {
    "text": Format(lambda scene: scene.text or icdar2013_rows(scene.words), "", ".txt"),
    "jsonl": Format(lambda scene: json.dumps(scene.to_dict()), "", ".json"),
    "icdar2013": Format(lambda scene: icdar2013_rows(scene.words), "res_", ".txt"),
    "icdar2015": Format(lambda scene: icdar2015_rows(scene.words), "res_", ".txt"),
}
