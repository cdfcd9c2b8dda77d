"""Text for a stream that lacks some characters, as a pipe on Windows does."""

import codecs
import unicodedata

_PLAIN = {"─": "-", "−": "-", "–": "-", "—": "-", "•": "*", "·": "*", "×": "x", "±": "+/-"}
_PLAIN |= {"≤": "<=", "≥": ">=", "→": "->", "╌": "--", "∞": "inf", "√": "sqrt", "§": "section "}


def _spelt(character: str) -> str:
    name = unicodedata.name(character, "")
    if character in _PLAIN:
        return _PLAIN[character]
    if name.startswith("GREEK SMALL LETTER") and len(name.split()) == 4:
        return name.split()[-1].lower()
    # Users' words keep their accents as escapes, so that no two come to look alike.
    plain = unicodedata.normalize("NFKC", character)
    return plain.encode("ascii", "backslashreplace").decode()


def _respell(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeEncodeError)
    return "".join(map(_spelt, error.object[error.start : error.end])), error.end


RESPELL = "chaingraph.respell"
codecs.register_error(RESPELL, _respell)


def printable(text: str, stream: object) -> str:
    """Return the text with a plain spelling of each character that the stream cannot take."""
    encoding = getattr(stream, "encoding", None) or "utf-8"
    return text.encode(encoding, RESPELL).decode(encoding)
