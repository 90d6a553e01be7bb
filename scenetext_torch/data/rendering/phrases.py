"""Words to draw: from a list, made up, or numbers and codes as signs have them."""

import string
import unicodedata
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

from scenetext_torch.data.rendering.rng import Rng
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
    "9AA 99A AAA www.w.com w@w.org w-w (w) w's & No.9 9AA9 A9A9A 999A AA-999 9.9 9,999 99.99 "
    '99.99.9999 9999-99-99 #99 +99 99° 99am 9w w/w http://w.net w.co.uk "w" A&A A.A.'
).split()


class Phrases:
    """Given an alphabet, phrases use all of it and nothing else."""

    def __init__(self, word_list: Path | None = None, alphabet: str | None = None) -> None:
        try:
            words = word_list.read_text(encoding="utf-8-sig").split() if word_list else []
        except (OSError, UnicodeDecodeError) as error:
            raise InputError(f"cannot read the word list {word_list}: {error}") from error
        self._alphabet, self._known = alphabet, frozenset(alphabet or "")
        composed = (unicodedata.normalize("NFC", word) for word in words if "'" not in word)
        self._words = [word for word in composed if len(word) <= 12 and self._writable(word)]
        if word_list and not self._words:
            raise InputError(f"no word of {word_list} can be written in the alphabet")
        # The made-up words are English in their letters, so another script takes their place.
        self._english = 1.0 if 2 * sum(map(str.isascii, self._words)) >= len(self._words) else 0.3
        self._accented = defaultdict(list)
        for character in alphabet or "":
            if (plain := unicodedata.normalize("NFD", character)[0]) != character:
                self._accented[plain].append(character)

    def line(self, rng: Rng, count: int, case: Callable[[str], str]) -> list[str]:
        tokens = [self._token(rng, case) for _ in range(count)]
        return [self._vary(rng, token, case) for token in tokens] if self._alphabet else tokens

    def _writable(self, word: str) -> bool:
        return not self._alphabet or self._known.issuperset(word)

    def _vary(self, rng: Rng, token: str, case: Callable[[str], str]) -> str:
        """Accents and stray characters, so that all are seen and no spelling can be relied on."""
        assert self._alphabet
        if not self._writable(token):
            token = self._listed(rng) if self._words else "?" * len(token)
            token = case(token) if self._writable(case(token)) else token
        letters = [c if c in self._known else rng.choice(self._alphabet) for c in token]
        if rng.bernoulli(0.1) and (
            places := [k for k, c in enumerate(letters) if c in self._accented]
        ):
            place = rng.choice(places)
            letters[place] = rng.choice(self._accented[letters[place]])
        elif rng.bernoulli(0.08):
            place, stray = rng.randrange(len(letters)), rng.choice(self._alphabet)
            fitting = stray.upper() if letters[place].isupper() else stray.lower()
            letters[place] = fitting if fitting in self._known else stray
        elif rng.bernoulli(0.05):
            rng.shuffle(letters)
        return "".join(letters)

    def _token(self, rng: Rng, case: Callable[[str], str]) -> str:
        if rng.bernoulli(0.16):
            return "".join(self._fill(rng, mark) for mark in rng.choice(_PATTERNS))
        if not rng.bernoulli(self._english):
            word = self._listed(rng)
        else:
            word = rng.choice(_COMMON) if rng.bernoulli(0.2) else self._word(rng)
        return case(word) + (rng.choice(".,.,:!?") if rng.bernoulli(0.06) else "")

    def _word(self, rng: Rng) -> str:
        if self._words and rng.bernoulli(0.7):
            return self._listed(rng)
        syllables = range(rng.choice([1, 1, 2, 2, 3]))
        parts = (_ONSETS, _VOWELS, _CODAS)
        return "".join(rng.choice(part) for _ in syllables for part in parts)

    def _listed(self, rng: Rng) -> str:
        return min(rng.choice(self._words), rng.choice(self._words), key=len)

    def _fill(self, rng: Rng, mark: str) -> str:
        if mark == "w":
            return self._word(rng).lower()
        return rng.choice({"9": string.digits, "A": string.ascii_uppercase}.get(mark, mark))
