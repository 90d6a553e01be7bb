"""What lines of text say: signs, prose, receipts, codes and readings of meters."""

import re
import string
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence

import numpy as np

from scenetext_torch.data.rendering.rng import Rng

# In a pattern, 9 is any digit, 1 any but zero, A a capital, a a small letter, X a capital or a
# digit, w a word, W a capitalised word and ¤ a currency. Other characters stand for themselves.
_AMOUNTS = (
    "9.99 19.99 199.99 1,999.99 1.999,99 19,99 9,99 -9.99 -19.99 -199.99 +9.9 (19.99) ¤9.99 ¤19.99 "
    "¤199 ¤1,999 19,99¤ 19¤ -¤9.99 0.99 0.00 9.90 19.00 19% 9.9% -19% 9 19 199 1999 9.999 -1 -19 1x"
).split()
_FIGURES = (
    "19:99 09:99:99 99/99/99 99/99/2099 2099-99-99 99.99.2099 99-99-1999 999-9999 (999) +19 #199 "
    "19° -19°C 19°F 1am 1pm 19th 1st 9.9.9 19kg 199g 199ml 19km 1.9L 19m² 1m³ 199µm 1½ 1¼ ¾ ½ "
    "19×19 ±9.9 19÷1 §19 ©2099 19¢ <1 >19 <=9 [19] [1] (1) (a) 1) 1. "
    "19–99 1/1 No.19 v9.9 ~19 *999 1^9 9=9"
).split()
_CODES = (
    "AA99AAA AAA-9999 A9A9A9 XXXXXX XXXXXXXXXX XXXX-XXXX A9 A99 AA9 9AA 99A AAA AAAA AA-999-AA "
    "999999 9999999999999 99999 AA999999 X-XXX SN:XXXXXXX 999999-A A.A. A&A aa9aa9 "
    "a9A9aA aaaa AAA/99"
).split()
_ADDRESSES = (
    "www.w.com w.com ww.org w.co.uk w@w.com w.w@w.org a.w19@w.net https://w.com/w http://www.w.de "
    "https://w.org/w_w?aa=19 w.net/w-w&a=9#w @w #W /w/w/w.aaa A:\\W\\w w_w w.aaa w() w[9] {w} <w> "
    "</w> `w` w=19; w|w ~/w --w WW wW $w w/w w-w W-W W® W™ w's W's w’s A'W"
).split()
_TYPOGRAPHY = (
    "19m² 19m³ a² 19³ W™ W® ©2099 ©W 19–99 w–w w—w w— •W w… 19×19 ±9.9 19÷1 §19 19¢ ¥199 $19.99 "
    "$9.99 $199 £9.99 €19 19µm 1½ 1¼ 1¾ 19° ‘w’ “W” „W“ «W» ‹w› ¿W? ¡W! w_w w|w w\\w `w` 9^9 ~19 "
    "{w} <19 >1 #19 – — • < > &"
).split()
_LONE_SIGNS = "- - – — & & / | + = < > x × : * • © @ # % ... … ± ÷ § € $ £".split()
_OPERANDS = "a a a A 9 9 19 199 9.9 ¤19 ¤9.99 w w".split()
_OPERATORS = "< < > > = = + + - × / & <= ±".split()
_BRACKETS = '() () () "" "" “” “” ‘’ \'\' «» „“ ‚‘ ‹› [] {} <> ¿? ¡! **'.split()
_ENDINGS = [*",,,,,,......:::;!!??", "...", "…", ".)", '."', ",”"]
_RECEIPT_WORDS = (
    "total subtotal cash change tax vat gst qty item price amount date time invoice receipt no tel "
    "card discount rounding net incl due paid balance cashier table unit each pcs ref"
).split()
_DISPLAYS = (
    "9.9 19.9 99.99 199.9 9999 99999.9 999999 99:99 9:99 -9.9 -19.9 0.999 00999 19 999".split()
)
_POOLS: dict[str, Sequence[str]] = {
    "9": string.digits,
    "1": string.digits[1:],
    "A": string.ascii_uppercase,
    "a": string.ascii_lowercase,
    "X": string.ascii_uppercase + 2 * string.digits,
    "¤": "$$$€€££¥",
}
_CASES: tuple[Callable[[str], str], ...] = str.upper, str.capitalize, str.lower


class WordSampler:
    """One language's words, to draw from."""

    def __init__(self, language: str, frequencies: Mapping[str, float]) -> None:
        self.language, self._words = language, list(frequencies)
        shares = np.array(list(frequencies.values()))
        self._running, self._varied = ((shares**power).cumsum().tolist() for power in (0.9, 0.6))

    def word(self, rng: Rng, case: Callable[[str], str], *, running: bool = False) -> str:
        """As often as in `running` text, or with rare words commoner, as on signs."""
        (word,) = rng.choices(self._words, cum_weights=self._running if running else self._varied)
        if self.language == "tr" and case is not str.lower:
            word = word.replace("i", "İ") if case is str.upper else re.sub("^i", "İ", word)
        return case(word) if case is not str.lower else word


class Texts:
    """Each method gives the words of one line, in nothing but the alphabet."""

    def __init__(self, alphabet: str, samplers: Sequence[tuple[float, WordSampler]]) -> None:
        self.alphabet, self._known = alphabet, frozenset(alphabet)
        self._shares, self._samplers = [s for s, _ in samplers], [own for _, own in samplers]
        self._letters = [c for c in alphabet if c.isalpha()] or list(alphabet)
        self._rare_letters = {
            capital: [c for c in self._letters if not c.isascii() and c.isupper() == capital]
            for capital in (False, True)
        }
        self._accented = defaultdict(list)
        for character in alphabet:
            if (plain := unicodedata.normalize("NFD", character)[0]) != character:
                self._accented[plain].append(character)

    def sign(self, rng: Rng) -> list[str]:
        sampler, case = self._sampler(rng), rng.choices(_CASES, (5, 3, 1.5))[0]
        count = rng.choices((1, 2, 3, 4), (76, 16, 6, 2))[0]
        return [self._token(rng, sampler, case, running=count > 2) for _ in range(count)]

    def prose(self, rng: Rng) -> list[str]:
        sampler = self._sampler(rng)
        words: list[str] = []
        usual = rng.choices(_CASES, (1, 1.5, 8))[0]
        for _ in range(rng.choice([1, 1, 2, 2, 3, 3, 4, 5, 7])):
            opens = words[-1][-1] in ".!?" if words else rng.bernoulli(0.3)
            case = usual
            if usual is str.lower and (opens or rng.bernoulli(0.1)):
                case = str.upper if rng.bernoulli(0.15) else str.capitalize
            words.append(self._token(rng, sampler, case, running=rng.bernoulli(0.75), marks=0.17))
        if rng.bernoulli(0.2):
            words = words[:3]
            place = rng.randint(0, len(words))
            words[place:place] = self._formula(rng, sampler)
        return words

    def receipt(self, rng: Rng) -> list[str]:
        if rng.bernoulli(0.2):
            return self.digit(rng)
        sampler, case, words = self._sampler(rng), rng.choices(_CASES, (6, 3, 0.5))[0], []
        for _ in range(rng.choice([1, 1, 1, 2, 2, 3, 4])):
            draw = rng.random()
            if draw < 0.55:
                word = self._filled(
                    rng, sampler, rng.choices((_AMOUNTS, _FIGURES, _CODES), (6, 2, 2))[0]
                )
            elif draw < 0.7:
                word = case(rng.choice(_RECEIPT_WORDS)) + rng.choice(["", "", ":", "."])
            else:
                word = self._token(rng, sampler, case, running=False, marks=0.12)
            words.append(self._written(rng, sampler, word))
        return words

    def code(self, rng: Rng) -> list[str]:
        """Serial numbers, plates and random strings, so that no spelling can be relied on."""
        sampler, words = self._sampler(rng), []
        for _ in range(rng.choice([1, 1, 1, 2])):
            if rng.bernoulli(0.55):
                word = self._filled(rng, sampler, _CODES)
            else:
                pools = (
                    self.alphabet,
                    string.ascii_letters + string.digits,
                    string.ascii_lowercase,
                    string.printable[:94],
                )
                word = "".join(rng.choices(rng.choice(pools), k=rng.choice([1, 1, 2, 3, 4, 6, 8])))
            words.append(self._written(rng, sampler, word))
        return words

    def rare(self, rng: Rng) -> list[str]:
        """Dense in the signs and the accented letters that the other kinds seldom have."""
        sampler, case, words = self._sampler(rng), rng.choices(_CASES, (2, 1, 3))[0], []
        for _ in range(rng.choice([1, 2, 2, 3, 3])):
            if rng.bernoulli(0.6):
                word = self._filled(rng, sampler, _TYPOGRAPHY)
            else:
                word = "".join(
                    rng.choice([c, rng.choice(self._rare_letters[c.isupper()] or [c])])
                    for c in self._word(rng, sampler, case)
                )
            words.append(self._written(rng, sampler, word))
        return words

    def amount(self, rng: Rng) -> list[str]:
        return [self._written(rng, None, self._filled(rng, None, _AMOUNTS))]

    def digit(self, rng: Rng) -> list[str]:
        """Or the dash that stands for none. A lone zero is far commoner than a lone O."""
        return [self._written(rng, None, rng.choice(string.digits + "0001-–"))]

    def display(self, rng: Rng) -> list[str]:
        return [self._written(rng, None, self._filled(rng, None, _DISPLAYS))]

    def _formula(self, rng: Rng, sampler: WordSampler | None) -> list[str]:
        """Such as `x < 5`. Some have no spaces, so that only the gaps tell."""
        parts = [self._filled(rng, sampler, own) for own in (_OPERANDS, _OPERATORS, _OPERANDS)]
        parts = parts if rng.bernoulli(0.8) else ["".join(parts)]
        return [self._written(rng, sampler, part) for part in parts]

    def _sampler(self, rng: Rng) -> WordSampler | None:
        return rng.choices(self._samplers, self._shares)[0] if self._samplers else None

    def _word(
        self,
        rng: Rng,
        sampler: WordSampler | None,
        case: Callable[[str], str],
        running: bool = False,
    ) -> str:
        if sampler is None:
            return case("".join(rng.choices(self._letters, k=rng.randint(1, 8))))
        return sampler.word(rng, case, running=running)

    def _token(
        self,
        rng: Rng,
        sampler: WordSampler | None,
        case: Callable[[str], str],
        running: bool,
        marks: float = 0.06,
    ) -> str:
        draw = rng.random()
        if draw < 0.1:
            patterns = rng.choices((_AMOUNTS, _FIGURES, _CODES, _ADDRESSES), (3, 3.5, 1, 2.5))[0]
            word = self._filled(rng, sampler, patterns)
        elif draw < 0.125 and running:
            return self._written(rng, sampler, rng.choice(_LONE_SIGNS))
        else:
            word = self._word(rng, sampler, case, running)
            if draw > 0.92:
                word = self._misspelled(rng, word, case(self._word(rng, sampler, str.lower)))
            word = word.replace("'", "’") if rng.bernoulli(0.4) else word
        if rng.bernoulli(marks):
            word += rng.choice(_ENDINGS)
        if rng.bernoulli(marks / 3):
            opening, closing = list(rng.choice(_BRACKETS))
            word = rng.choice([opening + word, word + closing, opening + word + closing])
        return self._written(rng, sampler, word)

    def _misspelled(self, rng: Rng, word: str, other: str) -> str:
        """As names and brands are: halves of two words, or with an odd letter or an accent."""
        place = rng.randrange(len(word))
        if rng.bernoulli(0.5):
            return word[: place + 1] + other[max(1, rng.randrange(len(other))) :]
        stray = rng.choice(self._accented.get(word[place]) or self._letters)
        return (
            word[:place]
            + (stray.upper() if word[place].isupper() else stray.lower())
            + word[place + 1 :]
        )

    def _filled(self, rng: Rng, sampler: WordSampler | None, patterns: Sequence[str]) -> str:
        pattern = rng.choice(patterns)
        # The letters of a unit or an address, such as "19km" or "www.", stand for themselves.
        parts = re.findall(r"^www\.|//www\.|(?<=\d)am$|.", pattern)
        return "".join(
            self._word(rng, sampler, str.capitalize if part == "W" else str.lower)
            if part in ("w", "W")
            else rng.choice(_POOLS.get(part, [part]))
            for part in parts
        )

    def _written(self, rng: Rng, sampler: WordSampler | None, word: str) -> str:
        """The word, or another if the alphabet cannot write it."""
        if not self._known.issuperset(word) and sampler:
            word = self._word(rng, sampler, rng.choice(_CASES))
        return "".join(c if c in self._known else rng.choice(self.alphabet) for c in word)
