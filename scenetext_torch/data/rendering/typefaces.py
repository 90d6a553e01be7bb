"""Font files, and which characters each can really draw."""

from collections import Counter
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np
from fontTools.ttLib import TTFont, TTLibError
from PIL import ImageFont

from scenetext_torch.data.rendering.rng import Rng
from scenetext_torch.errors import InputError

BUNDLED = Path(__file__).parent / "fonts"
_TRIED = 8
_SCRIPTS = {
    "greek": range(0x3B1, 0x3CA),
    "cyrillic": range(0x410, 0x450),
    "arabic": range(0xFE8F, 0xFEF5),
    "devanagari": range(0x905, 0x93A),
    "bengali": range(0x985, 0x9BA),
    "tamil": range(0xB85, 0xBBA),
    "thai": range(0xE01, 0xE2F),
    "han": range(0x4E00, 0x6000),
    "hangul": range(0xAC00, 0xBC00),
}
_PRIVATE_USE = range(0xE000, 0xF300)
# These draw symbols in the places of letters.
_NOT_LETTERING = ("symbol", "d050000", "dingbat", "icon", "initials", "keyboard", "_k.", "math")


@dataclass(frozen=True)
class Glyph:
    ink: np.ndarray
    """Coverage from 0 to 255, cut to the ink."""
    left: int
    top: int
    """From the pen's place on the baseline."""
    advance: float


@dataclass(frozen=True)
class Typeface:
    path: Path
    characters: frozenset[str]

    def glyph(self, character: str, size: int) -> Glyph | None:
        """None where the font has no ink for the character."""
        return _glyph(self.path, character, size) if character in self.characters else None

    def kerning(self, pair: str, size: int) -> float:
        """How much further apart two characters stand than their advances say."""
        return _kerning(self.path, pair, size)


class Typefaces:
    """The bundled fonts, with those below a folder: lettering, other scripts, and icons."""

    def __init__(self, folder: Path | None = None, alphabet: str = "") -> None:
        self.bundled = _read_folder(BUNDLED)
        faces = _read_folder(folder) if folder else self.bundled
        lettering = [f for f in faces if not any(w in f.path.name.lower() for w in _NOT_LETTERING)]
        self.lettering = lettering or self.bundled
        # A family of fifty weights must not crowd out the families of one.
        family = Counter(face.path.parent for face in self.lettering)
        self._weights = np.cumsum(
            [family[face.path.parent] ** -0.5 for face in self.lettering]
        ).tolist()
        others = (
            codes for codes in _SCRIPTS.values() if not any(ord(c) in codes for c in alphabet)
        )
        self.scripts = [found for codes in others if (found := _covering(lettering, codes))]
        every = faces + self.bundled
        if missing := sorted({c for c in alphabet if not any(c in f.characters for f in every)}):
            raise InputError(f"no font has {''.join(missing)}; add one that does to the fonts")
        self.icons = _covering([f for f in faces if "a" not in f.characters], _PRIVATE_USE)

    def use_only(self, faces: list[Typeface], weights: list[float]) -> None:
        self.lettering, self._weights = faces, np.cumsum(weights).tolist()

    def choose(self, rng: Rng, text: str) -> Typeface:
        """A font that has every character of the text, or else one that lacks the fewest."""
        wanted = frozenset(text)
        faces = rng.choices(self.lettering, cum_weights=self._weights, k=_TRIED)
        if rng.bernoulli(0.15):
            faces.insert(0, rng.choice(self.bundled))
        whole = (face for face in faces if face.characters >= wanted)
        return next(whole, None) or min(
            rng.sample(self.lettering, len(self.lettering)) + self.bundled,
            key=lambda face: len(wanted - face.characters),
        )


def _covering(faces: list[Typeface], codes: range) -> list[tuple[Typeface, list[str]]]:
    wanted = frozenset(map(chr, codes))
    return [(face, sorted(held)) for face in faces if len(held := wanted & face.characters) >= 20]


def _read_folder(folder: Path) -> list[Typeface]:
    paths = sorted(p for p in folder.rglob("[!.]*") if p.suffix.lower() in {".ttf", ".otf", ".ttc"})
    faces = []
    for path in filter(Path.is_file, paths):
        try:
            with TTFont(path, lazy=True, fontNumber=0) as font:
                faces.append(Typeface(path, frozenset(map(chr, font.getBestCmap() or ()))))
        except TTLibError as error:
            raise InputError(f"cannot read the font {path}: {error}") from error
    if not faces:
        raise InputError(f"there are no .ttf, .otf or .ttc fonts below {folder}")
    return faces


@lru_cache(maxsize=8192)
def _font(path: Path, size: int) -> ImageFont.FreeTypeFont:
    return ImageFont.truetype(path, size, layout_engine=ImageFont.Layout.BASIC)


@lru_cache(maxsize=100_000)
def _kerning(path: Path, pair: str, size: int) -> float:
    length = _font(path, size).getlength
    return length(pair) - length(pair[0]) - length(pair[1])


@lru_cache(maxsize=600_000)
def _glyph(path: Path, character: str, size: int) -> Glyph | None:
    font = _font(path, size)
    try:
        mask, (left, top) = font.getmask2(character, mode="L", anchor="ls")
    except OSError:  # FreeType cannot draw some outlines of some fonts.
        return None
    box = mask.getbbox()
    if box is None:
        return None
    ink = np.frombuffer(bytes(mask.crop(box)), np.uint8).reshape(box[3] - box[1], -1)
    return Glyph(ink, left + box[0], top + box[1], font.getlength(character))
