"""The words of model text, and how they resolve to the names of variables."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, NamedTuple

from chaingraph.errors import DataError, ModelError, suggestion

_LETTER = r"""[^\s\[\](){}+\-*/:^~,<>`;=|'"%!&]"""
_NUMBER = r"(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?"
_TOKEN = (
    rf"`(?P<quoted>(?:[^`]|``)+)`|(?P<number>{_NUMBER})(?!{_LETTER})"
    rf"|(?P<symbol>\*\*|\.(?!{_LETTER})|(?!{_LETTER})\S)|(?P<word>{_LETTER}+)"
)
MOST_NESTING = 50
_OPENING = ("symbol", "(")


def is_plain(name: str) -> bool:
    """Whether a name can be written without backticks."""
    if name.isidentifier() and name.isascii():
        return True
    match = re.fullmatch(_TOKEN, name)
    return match is not None and match.lastgroup == "word" and "`" not in name


def backticked(name: str) -> str:
    return "`" + name.replace("`", "``") + "`"


def quoted(name: str) -> str:
    """A name as model text writes it."""
    return name if is_plain(name) else backticked(name)


@dataclass(frozen=True)
class Vocabulary:
    """The names that text may use. A closed vocabulary, such as a table's columns, has them all."""

    names: tuple[str, ...] = ()
    closed: bool = False
    noun: str = "column"
    refused: Mapping[str, str] = field(default_factory=dict)  # names, each with the reason
    faults: Mapping[str, str] = field(default_factory=dict)  # those of them that are unreadable

    @cached_property
    def known(self) -> frozenset[str]:
        return frozenset(self.names)

    @cached_property
    def pattern(self) -> re.Pattern[str]:
        """The pattern of one token. A column's name wins even if it holds spaces or signs."""
        names = (*self.names, *self.refused) if self.closed else ()
        awkward = [n for n in names if not is_plain(n) and re.search(r"[^\W\d]", n)]
        spellings = "|".join(map(re.escape, sorted(awkward, key=len, reverse=True))) or "(?!)"
        return re.compile(rf"(?P<known>{spellings})(?!{_LETTER})|{_TOKEN}")

    def including(self, names: Iterable[str]) -> "Vocabulary":
        return self if self.closed else Vocabulary((*self.names, *names))

    def complaint(self, name: object) -> str | None:
        """Return the reason why the name may not be used, or None if it may.

        A column that could not be read is a fault of the data and not of the text, so it raises.
        """
        if not isinstance(name, str) or not name:
            return f"A variable is named by text, not by {name!r}."
        if name in self.faults:
            raise DataError(self.faults[name])
        if name in self.refused:
            return self.refused[name]
        if self.closed and name not in self.known:
            return f"There is no {self.noun} {name!r}. {suggestion(name, self.names)}"
        return None


# A word may yet split into letters. A score is the name inside score(), in a generator.
Kind = Literal["name", "word", "number", "symbol", "end", "score"]
_KINDS: dict[str, Kind] = {
    "quoted": "name",
    "known": "name",
    "number": "number",
    "symbol": "symbol",
}


class Token(NamedTuple):
    kind: Kind
    text: str
    start: int
    end: int


class Tokens:
    """A cursor over the tokens of one text."""

    def __init__(self, text: str, vocabulary: Vocabulary) -> None:
        self.text = text
        self.vocabulary = vocabulary
        self.all = _tokens(text, vocabulary.pattern)
        self.position = 0
        depth = 0
        for token in self.all if text.count("(") + text.count("{") > MOST_NESTING else ():
            if token.kind == "symbol":
                depth += (token.text in "({") - (token.text in ")}")
                if depth > MOST_NESTING:
                    raise self.error(token, f"Brackets nest more than {MOST_NESTING} deep.")

    @property
    def current(self) -> Token:
        return self.all[self.position]

    @property
    def at_name(self) -> bool:
        return self.all[self.position].kind in ("name", "word", "number")

    def has(self, *symbols: str) -> bool:
        return any(map(self.text.__contains__, symbols)) and any(
            token.kind == "symbol" and token.text in symbols for token in self.all
        )

    def at(self, *symbols: str) -> bool:
        token = self.all[self.position]
        return token.kind == "symbol" and token.text in symbols

    def advance(self) -> Token:
        token = self.all[self.position]
        self.position += token.kind != "end"
        return token

    def take(self, *symbols: str) -> str | None:
        """Pass over the next token if it is one of the symbols, and say which."""
        return self.advance().text if self.at(*symbols) else None

    def take_score(self) -> Token | None:
        """Pass over score(name) if it is next, and return the name."""
        kind, text, _, _ = self.all[self.position]
        if text != "score" or kind != "word" or self.all[self.position + 1][:2] != _OPENING:
            return None
        self.position += 2
        if not self.at_name:
            raise self.unexpected("the name of an ordered variable")
        name = self.advance()
        self.expect(")")
        return name._replace(kind="score")

    def expect(self, symbol: str) -> None:
        if not self.take(symbol):
            raise self.unexpected(repr(symbol))

    def finish(self, wanted: str) -> None:
        if self.current.kind != "end":
            raise self.unexpected(wanted)

    def name(self, token: Token) -> str:
        if complaint := self.vocabulary.complaint(token.text):
            raise self.error(token, complaint)
        return token.text

    def names(self, tokens: list[Token]) -> list[str]:
        """The names in a run of words. A lone word that is no name may be one-letter names."""
        known = self.vocabulary.known
        if len(tokens) == 1 and tokens[0].kind == "word" and tokens[0].text not in known:
            letters = list(tokens[0].text)
            capitals_count = not self.vocabulary.closed
            distinct = len(set(letters)) == len(letters)
            if distinct and all(c in known or (capitals_count and c.isupper()) for c in letters):
                return letters
        return [self.name(token) for token in tokens]

    def unexpected(self, wanted: str) -> ModelError:
        if self.at("`"):
            return self.error(self.current, "This backtick is not closed.")
        instead = "the text ends" if self.current.kind == "end" else f"found {self.current.text!r}"
        return self.error(self.current, f"Expected {wanted}, but {instead}.")

    def error(self, token: Token, message: str) -> ModelError:
        """An error that shows the place."""
        start = max(0, token.start - 50)
        shown = re.sub(r"\s", " ", self.text[start : token.end + 20])
        pointer = " " * (token.start - start) + "^" * (token.end - token.start)
        return ModelError(f"{message}\n    {shown}\n    {pointer}")


def _tokens(text: str, pattern: re.Pattern[str]) -> list[Token]:
    tokens = []
    for match in pattern.finditer(text):
        group = match.lastgroup or "word"
        word = match[group].replace("``", "`") if group == "quoted" else match[0]
        tokens.append(Token._make((_KINDS.get(group, "word"), word, *match.span())))
    return [*tokens, Token("end", "", len(text), len(text) + 1)]
