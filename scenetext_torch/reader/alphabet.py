"""The reader's characters, and the classes of its frames."""

import string

_ACCENTED = "àáâãäåāăąæçćċčďđèéêëēėęěğġģħìíîïīįķĺļľłñńņňòóôõöøőœŕřśşšșťţțùúûüūůűųýÿźżž"
EUROPEAN = (
    string.digits
    + string.ascii_letters
    + string.punctuation
    + "‘’‚“”„«»‹›–—…•¡¿©®™°±×÷²³¼½¾§£€¥¢µ"
    + _ACCENTED
    + _ACCENTED.upper()
    + "ßıİ"
)
"""Printable ASCII, common signs, and the Latin letters of the European Union and of Turkish."""
UNKNOWN = "\ufffd"
"""Written for a character outside the alphabet."""
BLANK, FOREIGN, SPACE, FIRST_LETTER = range(4)
"""The classes of a frame. `FOREIGN` is any character outside the alphabet."""


def frame_classes(alphabet: str) -> dict[str, int]:
    letters = {character: FIRST_LETTER + index for index, character in enumerate(alphabet)}
    return letters | {" ": SPACE}
