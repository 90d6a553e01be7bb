"""Words with their frequencies, from the `wordfreq` package or from a user's list."""

import re
import unicodedata
from itertools import islice
from pathlib import Path

from scenetext_torch.data.labels import read_text
from scenetext_torch.errors import InputError

_ENGLISH_WORDS, _OTHER_WORDS = 120_000, 40_000
_SHARP_S = re.compile(r"(ei|stra|gr[oöuü]|^f[uü]|spa|^ma(?=ssn)|ie(?=ss[elt])|[aä]u(?=sse[nr]))ss")


def word_frequencies(language: str, alphabet: str | None = None) -> dict[str, float]:
    """The commonest words of a language, in small letters, that an alphabet can write."""
    import wordfreq

    try:
        every = wordfreq.get_frequency_dict(language)
    except LookupError as error:
        raise InputError(f"wordfreq has no words of the language {language!r}") from error
    known = None if alphabet is None else {*alphabet, *alphabet.lower()}
    words = islice(every.items(), _ENGLISH_WORDS if language == "en" else _OTHER_WORDS)
    spelled = (
        (_respelled(language, word), share)
        for word, share in words
        if word.replace("'", "").isalpha()
    )
    return {word: share for word, share in spelled if known is None or known.issuperset(word)}


def listed_frequencies(path: Path, alphabet: str) -> dict[str, float]:
    """A plain list has no counts, so its short words are taken for the common ones."""
    words, known = unicodedata.normalize("NFC", read_text(path)).split(), set(alphabet)
    weights = {word: len(word) ** -4.0 for word in words if known.issuperset(word)}
    if not weights:
        raise InputError(f"no word of {path} can be written in the alphabet")
    total = sum(weights.values())
    return {word: weight / total for word, weight in weights.items()}


def _respelled(language: str, word: str) -> str:
    """wordfreq folds ß to ss. German writes ß after a diphthong, and in a few common stems."""
    return _SHARP_S.sub(r"\1ß", word) if language == "de" else word
