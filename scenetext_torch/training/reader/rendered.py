"""The reader's rendered samples, drawn straight at the size of their crops."""

from collections.abc import Iterator, Sequence
from itertools import accumulate
from pathlib import Path

import cv2
import numpy as np

from scenetext_torch.data.languages import listed_frequencies, word_frequencies
from scenetext_torch.data.rendering.backgrounds import Backgrounds
from scenetext_torch.data.rendering.camera import photograph
from scenetext_torch.data.rendering.displays import SevenSegments
from scenetext_torch.data.rendering.line_looks import as_print, as_sign, dotted, on_screen
from scenetext_torch.data.rendering.line_setting import (
    Glyphs,
    SetLine,
    Spacing,
    set_line,
    with_neighbours,
)
from scenetext_torch.data.rendering.rng import Rng
from scenetext_torch.data.rendering.screening import screened
from scenetext_torch.data.rendering.texts import Texts, WordSampler
from scenetext_torch.data.rendering.typefaces import Typeface, Typefaces
from scenetext_torch.data.truth import TrueWord
from scenetext_torch.ops.geometry import on_pixel_centres, quads_of
from scenetext_torch.reader.crops import COLUMN, HEIGHT, RectifiedCrop, crop_transform
from scenetext_torch.reader.network import CLUTTER, UPRIGHT
from scenetext_torch.training.config import SceneConfig
from scenetext_torch.training.reader.config import ReaderConfig
from scenetext_torch.training.reader.samples import ReaderSample, loosened, perhaps_turned

_SIZE = 40
"""Of glyphs in pixels, but for the small type of screens and of dots."""
_SCREEN_SIZES = 10, 11, 12, 13, 14, 16, 18, 22
_LOOKS = {  # The odds of a sign, of print and of a screen.
    "sign": (9, 0.3, 0.7),
    "prose": (1.5, 4, 4.5),
    "receipt": (1, 7, 2),
    "code": (5, 2.5, 2.5),
    "rare": (2, 4, 4),
    "display": (6, 1, 3),
    "foreign": (5, 2, 3),
}
_LEAST_CORRELATION = 0.25
_FOREIGN_LANGUAGES = "ru", "el", "bg"
"""Their letters look like ours, so they are taught in real words."""
_LOOKALIKES = frozenset("АВЕКМНОРСТХУІЇЁЗаеорсухіїёΑΒΕΖΗΙΚΜΝΟΡΤΥΧονόιί")
_FOREIGN_SIGNS = "→←↑↓★☆✓✗♥♦♪∞≈≠≤≥√∑∆Ωπλ†‡¶‰₹₽₩■□▲▼◆☎✉"


class RenderedLines:
    def __init__(
        self, scenes: SceneConfig, config: ReaderConfig, alphabet: str, stretch: float
    ) -> None:
        self.config, self.alphabet, self.stretch = config, alphabet, stretch
        fonts, backgrounds, words = scenes.paths
        self.typefaces = Typefaces(fonts, alphabet)
        self.backgrounds = Backgrounds(self.typefaces, backgrounds)
        self.vocabularies = samplers = list(_vocabularies(config, words, alphabet))
        self.texts = Texts(
            alphabet, [(share, WordSampler(name, own)) for share, name, own in samplers]
        )
        letters = {character for character in alphabet if character.isalpha()}
        faces = sorted({*self.typefaces.lettering, *self.typefaces.bundled}, key=lambda f: f.path)
        # A font of another script has digits too, but they would teach nothing.
        useful = [
            f
            for f in faces
            if "A" in f.characters or any(ord(c) >= 0x370 for c in letters & f.characters)
        ]
        every = screened(useful, self.typefaces.bundled)
        self._fonts = {
            plain: ([font.face for font in own], list(accumulate(font.weight for font in own)))
            for plain, own in ((False, every), (True, [font for font in every if font.plain]))
        }
        self._with_character: dict[str, list[Typeface]] = {}
        self._foreign = [
            WordSampler(language, frequencies)
            for language in _FOREIGN_LANGUAGES
            if set(alphabet).isdisjoint(next(iter(frequencies := word_frequencies(language))))
        ]

    def sample(self, rng: Rng) -> ReaderSample:
        kinds, shares = zip(*vars(self.config.rendered).items(), strict=True)
        while (sample := self._attempt(rng, rng.choices(kinds, shares)[0])) is None:
            pass
        return sample

    def _attempt(self, rng: Rng, kind: str) -> ReaderSample | None:
        """None if the font has nothing of the text, or the light leaves nothing of it."""
        if kind == "clutter":
            width = COLUMN * rng.randint(4, 40)
            pixels = photograph(rng, self.backgrounds.draw(rng, 2 * HEIGHT, 2 * width), 2)[::2, ::2]
            return ReaderSample(RectifiedCrop(np.ascontiguousarray(pixels), np.eye(3)), CLUTTER)
        look = rng.choices(("sign", "print", "screen"), _LOOKS[kind])[0]
        face, words = self._content(rng, kind, plain=rng.bernoulli(0.3 if look == "sign" else 0.88))
        dots = kind != "display" and rng.bernoulli(0.3 if kind == "receipt" else 0.015)
        size = _SIZE
        if dots or (look == "screen" and kind != "display" and rng.bernoulli(0.65)):
            size = rng.choice(_SCREEN_SIZES[2:-1] if dots else _SCREEN_SIZES)
        spacing = _spacing(rng, look, "".join(words)) if kind != "display" else Spacing()
        if (line := set_line(rng, face, words, size, spacing)) is None:
            return None
        gap, beside = spacing.space + spacing.tracking, rng.bernoulli(0.3)
        coverage = with_neighbours(rng, line, gap, beside, rng.bernoulli(0.35))
        if rng.bernoulli(0.06) and "_" not in line.text:
            _underline(rng, coverage, line)
        coverage, boxes = (
            _bent(rng, coverage, line)
            if look == "sign" and rng.bernoulli(0.07)
            else (coverage, line.boxes)
        )
        quad = self._box(rng, line, boxes, look, spacing)
        if not beside and rng.bernoulli(0.12):  # As a line is read, past its ends.
            before, after = (rng.uniform(0, 1.2) * line.size for _ in range(2))
            quad[:, 0] += -before, after, after, -before
        quad, turn = perhaps_turned(rng, quad, self.config.turned_share)
        widening = (
            rng.log_uniform(0.55, 1.3)
            if look == "sign" or kind == "receipt"
            else rng.log_uniform(0.8, 1.15)
        )
        matrix, width = crop_transform(quad, self.stretch * widening)
        source = matrix
        if dots:
            coverage, source = dotted(rng, coverage, 3), matrix @ np.diag([1 / 3, 1 / 3, 1])
        source = on_pixel_centres(source)

        def warp(plane: np.ndarray) -> np.ndarray:
            plane = cv2.GaussianBlur(plane, (3, 3), 0.6) if len(plane) > 100 else plane
            return cv2.warpPerspective(plane, source, (width, HEIGHT)) * np.float32(1 / 255)

        if look == "print":
            pixels = as_print(rng, coverage, warp, worn=kind == "receipt")
        else:
            pixels = (as_sign if look == "sign" else on_screen)(
                rng, coverage, warp, self.backgrounds
            )
        if not _legible(pixels, warp(coverage)):
            return None
        word = TrueWord(quad, line.text, characters=quads_of(boxes)).warped(matrix)
        return ReaderSample(RectifiedCrop(pixels, matrix), turn, word if turn == UPRIGHT else None)

    def _content(self, rng: Rng, kind: str, plain: bool) -> tuple[Glyphs, list[str]]:
        if kind == "display":
            return SevenSegments(rng), self.texts.display(rng)
        if kind != "foreign":
            words = getattr(self.texts, kind)(rng)
            return self._face(rng, words, plain), words
        draw, words = rng.random(), self.texts.prose(rng)[: rng.choice([0, 0, 1, 2])]
        if draw < 0.4 and self.typefaces.scripts:
            face, letters = rng.choice(rng.choice(self.typefaces.scripts))
            foreign = ["".join(rng.choices(letters, k=rng.randint(1, 6)))]
        elif draw < 0.9 and self._foreign:
            sampler, case = (
                rng.choice(self._foreign),
                rng.choice([str.upper, str.capitalize, str.lower]),
            )
            foreign = [sampler.word(rng, case) for _ in range(rng.choice([1, 1, 2, 3]))]
            face = self._face(rng, words + foreign, plain)
        else:
            foreign = [rng.choice(_FOREIGN_SIGNS)]
            face = self._face(rng, words + foreign, plain)
        if _LOOKALIKES.issuperset("".join(foreign)):
            return face, words
        words.insert(rng.randint(0, len(words)), foreign[0])
        return face, words + foreign[1:]

    def _face(self, rng: Rng, words: Sequence[str], plain: bool) -> Typeface:
        """A font that has every character, or failing that the rarest one."""
        wanted, (faces, weights) = frozenset("".join(words)), self._fonts[plain]
        for face in rng.choices(faces, cum_weights=weights, k=4):
            if face.characters >= wanted:
                return face
        having = min(map(self._having, sorted(wanted)), key=len) or faces
        return min(rng.choices(having, k=4), key=lambda face: len(wanted - face.characters))

    def _having(self, character: str) -> list[Typeface]:
        if character not in self._with_character:
            faces = self._fonts[False][0]
            self._with_character[character] = [f for f in faces if character in f.characters]
        return self._with_character[character]

    def _box(
        self, rng: Rng, line: SetLine, boxes: np.ndarray, look: str, spacing: Spacing
    ) -> np.ndarray:
        """Around the strokes, or as high as the font. It takes in no neighbour's letter."""
        letters = boxes[[character != " " for character in line.text]]
        (left, top), (right, bottom) = letters[:, :2].min(0), letters[:, 2:].max(0)
        if bottom - top < 0.4 * line.size or (look != "sign" and rng.bernoulli(0.3)):
            top, bottom = (
                min(top, line.baseline - 0.74 * line.size),
                max(bottom, line.baseline + rng.choice([0, 0.2]) * line.size),
            )
        looseness = rng.choice(
            [0.04, 0.07, 0.1, 0.17, 0.25] if look == "sign" else [0.02, 0.04, 0.07, 0.13]
        )
        quad = loosened(
            rng,
            quads_of([left, top, right, bottom]),
            looseness,
            (spacing.space + spacing.tracking) * line.size,
        )
        if look == "sign" and rng.bernoulli(
            0.2
        ):  # Seen from the side, or boxed level when it is not.
            height = bottom - top
            quad[rng.choice([[0, 3], [1, 2]]), 1] += (
                np.array([-1, 1]) * rng.uniform(0, 0.25) * height
            )
            quad[[0, 1], 0] += rng.gauss(0, 0.12) * height
        return quad


def _vocabularies(
    config: ReaderConfig, words: Path | None, alphabet: str
) -> Iterator[tuple[float, str, dict[str, float]]]:
    """Each one's share, language and words, but for languages that the alphabet hardly writes."""
    shares = 0.0
    for language, share in config.languages.items():
        if share and sum((own := word_frequencies(language, alphabet)).values()) > 0.5:
            shares += share
            yield share, language, own
    if words:
        yield shares or 1, "", listed_frequencies(words, alphabet)


def _spacing(rng: Rng, look: str, text: str) -> Spacing:
    if look != "sign":
        tracking = rng.choices([0, rng.uniform(-0.04, 0.06), rng.uniform(0.06, 0.4)], (14, 5, 1))[0]
        space = rng.choices(
            [rng.uniform(0.2, 0.35), rng.uniform(0.35, 0.7), rng.uniform(0.7, 1.6)], (14, 5, 1)
        )[0]
        kerning = rng.choice([0, rng.uniform(0.02, 0.09)])
        return Spacing(
            tracking,
            space + 1.3 * max(0, tracking),
            kerning,
            ligatures=not tracking and rng.bernoulli(0.5),
        )
    tracking = rng.choices([0, rng.uniform(-0.07, 0.1), rng.log_uniform(0.08, 0.7)], (4, 4, 1.5))[0]
    return Spacing(
        tracking,
        rng.uniform(0.2, 0.55) + 1.3 * max(0, tracking),
        rng.choice([0, rng.uniform(0.02, 0.1)]),
        wobble=rng.uniform(0.01, 0.05) if rng.bernoulli(0.04) else 0,
        initials=rng.uniform(1.15, 1.5)
        if text.isalpha() and text.isupper() and rng.bernoulli(0.07)
        else 1,
    )


def _underline(rng: Rng, coverage: np.ndarray, line: SetLine) -> None:
    """Or the rule of a table or a sign's frame, above or below."""
    row = line.baseline + round(
        line.size * rng.choice([rng.uniform(0.04, 0.16), rng.uniform(0.04, 0.3), -0.95])
    )
    ends = rng.choice([0, line.size])
    coverage[
        max(0, row) : row + max(1, round(line.size * rng.uniform(0.03, 0.08))), ends : -ends or None
    ] = 255


def _bent(rng: Rng, coverage: np.ndarray, line: SetLine) -> tuple[np.ndarray, np.ndarray]:
    """On a shallow arc, with its characters' boxes."""
    height, width = coverage.shape
    half, rise = (
        width / 2 - line.size,
        rng.uniform(-0.55, 0.55) * min(line.size, width / 4 - line.size / 2),
    )

    def drop(x: np.ndarray) -> np.ndarray:
        return rise * (((x - width / 2) / max(half, 1)) ** 2).clip(max=2)

    rows, columns = np.mgrid[:height, :width].astype(np.float32)
    bent = cv2.remap(coverage, columns, (rows - drop(columns[:1])).astype("f4"), cv2.INTER_LINEAR)
    return bent, line.boxes + drop(line.boxes[:, ::2].mean(1))[:, None] * [0, 1, 0, 1]


def _legible(pixels: np.ndarray, fill: np.ndarray) -> bool:
    """Whether the picture still follows the strokes, after blur, glare and faint colours."""
    spread = cv2.meanStdDev(pixels)[1][:, 0]
    centred = (fill - fill.mean()).ravel()
    covariance = np.abs(centred @ pixels.reshape(-1, 3).astype("f4")) / len(centred)
    return bool(spread.max() > 4) and bool(
        (covariance > _LEAST_CORRELATION * centred.std() * (spread + 1)).any()
    )
