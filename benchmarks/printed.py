"""Clean lines, pages, columns of figures, receipts and curved words: is the text exactly right?

Lines, pages and columns are drawn by Pillow, in fonts that no model is trained on.
"""

import argparse
import io
import random
import re
from collections import Counter
from collections.abc import Callable, Iterable
from itertools import chain, islice
from pathlib import Path

import numpy as np
import wordfreq
from PIL import Image, ImageDraw, ImageFilter, ImageFont

import scenetext_torch
from scenetext_torch.data.sets import DATA_SETS
from scenetext_torch.images import read_image
from scenetext_torch.training.reader.validation import letters_and_digits

# w is a word, W a capitalised one, U one in capitals, 9 any digit and 1 any but zero.
PATTERNS = (
    "W w w w w w",
    "w w w, w w w.",
    "W w w? W w!",
    "U U",
    "W $19.99",
    "W -19.99",
    "W 1,999.99",
    "W: -1 (19%)",
    "W €1.99 w £19",
    "W w 19:99, w 19/99/2099",
    "W w@w.org",
    "W https://w.com/w_w",
    "W [19] w (w)",
    'W\'s w "w w"',
    "W 19°C w w-w",
    "W w < 19 & w > 1",
)
FIGURES = "1.99", "19.99", "0.00", "-1.99", "1"
AMOUNT = re.compile(r"-?\d+\.\d\d")
Page = tuple[Image.Image, str]


class Printer:
    def __init__(self, fonts: Path, seed: int) -> None:
        self.chance = random.Random(seed)
        faces = sorted(fonts.rglob("*.[ot]tf"))
        self.faces = [
            face for face in faces if face.stem.endswith(("-Regular", "-Bold", "-Italic"))
        ]
        words = islice(wordfreq.get_frequency_dict("en").items(), 20_000)
        plain = {word: share for word, share in words if word.isascii() and word.isalpha()}
        self.words, self.below = list(plain), np.cumsum(list(plain.values())).tolist()

    def filled(self, pattern: str) -> str:
        def part(match: re.Match[str]) -> str:
            if (kind := match[0]) in "19":
                return str(self.chance.randint(int(kind == "1"), 9))
            (word,) = self.chance.choices(self.words, cum_weights=self.below)
            return {"w": word, "W": word.capitalize(), "U": word.upper()}[kind]

        return re.sub("[wWU19]", part, pattern)

    def drawn(self, text: str, sizes: tuple[int, int], align: str = "left") -> Page:
        size = self.chance.randint(*sizes)
        font = ImageFont.truetype(self.chance.choice(self.faces), size)
        style = {"font": font, "align": align, "spacing": size * self.chance.uniform(0.2, 0.6)}
        corner = (self.chance.randint(size // 2, 2 * size),) * 2
        box = ImageDraw.Draw(Image.new("L", (1, 1))).textbbox(corner, text, **style)
        shape = [int(end) + corner[0] for end in box[2:]]
        paper, ink = self.chance.choice([("white", "black")] * 3 + [("#202428", "#e8e8e8")])
        image = Image.new("RGB", shape, paper)
        ImageDraw.Draw(image).text(corner, text, ink, **style)
        return image, text

    def line(self) -> Page:
        return self.drawn(self.filled(self.chance.choice(PATTERNS)), (14, 40))

    def column(self) -> Page:
        rows = self.chance.choices(FIGURES, k=self.chance.randint(4, 9))
        return self.drawn(self.filled("\n".join(rows)), (14, 32), "right")

    def scan(self) -> Page:
        """Prose that is tilted, blurred and compressed as by a scanner."""
        marks = self.chance.choices([" w", ", w", ". W", " W", " (w)"], [40, 3, 3, 2, 0.3], k=190)
        text = re.sub(r"(.{50,}?) ", "\\1\n", self.filled("W" + "".join(marks) + "."))
        image, file = self.drawn(text, (15, 26))[0], io.BytesIO()
        angle, paper = self.chance.uniform(-1.5, 1.5), image.getpixel((0, 0))
        image = image.rotate(angle, Image.Resampling.BICUBIC, expand=True, fillcolor=paper)
        image.filter(ImageFilter.GaussianBlur(0.5)).save(file, "JPEG", quality=60)
        return Image.open(file), text


def f_over(pairs: Iterable[tuple[str, str]], tokens: Callable[[str], list[str]]) -> float:
    """Of true and read texts, over their tokens in any order."""
    counts = [(Counter(tokens(true)), Counter(tokens(read))) for true, read in pairs]
    hits = sum((true & read).total() for true, read in counts)
    return 2 * hits / sum(own.total() for own in chain(*counts))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", type=Path, default=Path("data"))
    parser.add_argument("--checkpoint", default="context_crf")
    parser.add_argument("--peer", action="store_true", help="score RapidOCR instead")
    parser.add_argument("--seed", type=int, default=0, help="0 is published; choose by another")
    parser.add_argument("--errors", action="store_true", help="print each text that is misread")
    options = parser.parse_args()
    data, printer = options.data, Printer(options.data / "held_out_fonts", options.seed)
    if options.peer:
        from peer import Peer, bgr

        peer = Peer(tuned=False)
        read = lambda image: peer.text(bgr(read_image(image)))  # noqa: E731
    else:
        model = scenetext_torch.load(options.checkpoint)
        read = lambda image: model.predict([image])[0].text  # noqa: E731

    for title, make, count in ("lines", printer.line, 160), ("columns", printer.column, 24):
        pairs = [(text, read(image)) for image, text in (make() for _ in range(count))]
        wrong = [(true, own) for true, own in pairs if true.split() != own.split()]
        print(f"Clean {title}, exactly right: {1 - len(wrong) / count:.3f}", flush=True)
        for pair in wrong * options.errors:
            print("   {!r} as {!r}".format(*pair))
    pairs = [(text, read(image)) for image, text in (printer.scan() for _ in range(8))]
    print(f"Scanned prose, F over words: {f_over(pairs, str.split):.3f}", flush=True)

    receipts = DATA_SETS["sroie"].training(data / "receipts").validation
    pairs = [
        (" ".join(word.text or "" for word in own.truth.words), read(own.image).upper())
        for own in receipts
    ]
    words, amounts = f_over(pairs, str.split), f_over(pairs, AMOUNT.findall)
    print(f"Receipts, F over words: {words:.3f}; over amounts: {amounts:.3f}", flush=True)

    curved = DATA_SETS["cute80"].training(data / "crops/cute80").validation
    right = [
        letters_and_digits(own.truth.words[0].text)
        in map(letters_and_digits, read(own.image).split())
        for own in curved
    ]
    print(f"Curved crops, found and read: {np.mean(right):.3f} of {len(right)}")


if __name__ == "__main__":
    main()
