"""Words to draw: from a list, made up, or numbers and codes as signs have them."""

import string
from collections.abc import Callable
from pathlib import Path

from scenetext_torch.data.rendering.chance import Chance
from scenetext_torch.errors import InputError

_COMMON = (
    "the of and to in for on at by is no a I we all our new not you with from this only open exit "
    "stop park road shop sale fire door push pull keep way out free entry hotel street please"
).split()
_ONSETS = (
    "b c d f g h j k l l m n n p qu r r s s t t v w x y z br ch cl fr gr pl sh st th tr".split()
)
_VOWELS = "a a e e e i i o o u y ea oo ou ai".split()
_CODAS = ("", "", "", "n", "r", "s", "t", "l", "ng", "ck", "d", "m")
# In a pattern, 9 is any digit, A any capital and w a word.
_PATTERNS = (
    "9 99 99 999 9999 99999 999999 9.99 £9.99 $99 €9,99 99% 99:99 99/99/99 999-9999 A A9 A99 AA99 "
    "9AA 99A AAA www.w.com w@w.org w-w (w) w's & No.9"
).split()


class Phrases:
    def __init__(self, word_list: Path | None = None) -> None:
        try:
            words = word_list.read_text(encoding="utf-8-sig").split() if word_list else []
        except (OSError, UnicodeDecodeError) as error:
            raise InputError(f"cannot read the word list {word_list}: {error}") from error
        self._words = [word for word in words if "'" not in word and len(word) <= 12]

    def line(self, chance: Chance, count: int, case: Callable[[str], str]) -> list[str]:
        return [self._token(chance, case) for _ in range(count)]

    def _token(self, chance: Chance, case: Callable[[str], str]) -> str:
        if chance.happens(0.16):
            return "".join(self._fill(chance, mark) for mark in chance.choice(_PATTERNS))
        word = chance.choice(_COMMON) if chance.happens(0.25) else self._word(chance)
        return case(word) + (chance.choice(".,.,:!?") if chance.happens(0.06) else "")

    def _word(self, chance: Chance) -> str:
        if self._words and chance.happens(0.7):
            return min(chance.choice(self._words), chance.choice(self._words), key=len)
        syllables = range(chance.choice([1, 1, 2, 2, 3]))
        parts = (_ONSETS, _VOWELS, _CODAS)
        return "".join(chance.choice(part) for _ in syllables for part in parts)

    def _fill(self, chance: Chance, mark: str) -> str:
        if mark == "w":
            return self._word(chance).lower()
        return chance.choice({"9": string.digits, "A": string.ascii_uppercase}.get(mark, mark))
