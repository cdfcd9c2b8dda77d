"""What one column means: its missing values, its type and its levels."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from chaingraph.data.variable import Level, Variable, as_level, level_key
from chaingraph.errors import DataError, counted, listing, suggestion
from chaingraph.numerics.arrays import Bools, Column, Floats
from chaingraph.numerics.table import code_type, sums

MOST_WHOLE_LEVELS = 7
_MISSING_NUMBERS = {"na", "n/a", "n.a.", "#n/a", "<na>", "nan", "null", ".", "-", "?"}
_LIKELY_CODES = {sign * (10**digits - 1) for sign in (1, -1) for digits in range(1, 10)}
_DRESSED_NUMBER = r"[-+−(]?[$€£¥]? ?[-+−]?\d[\d.,' \xa0\u202f]*[%$€£)]?-?"
_DATE = r"(\d{1,4}[-/.]\d{1,2}[-/.]\d{1,4}|\d{1,2}[- ][A-Za-z]{3,9}[- ]\d{2,4})([ T]\d\d?:.*)?"


@dataclass(frozen=True)
class Declaration:
    """What the user, or the source's own types, say about a column."""

    discrete: bool | None = None
    levels: Sequence[object] | None = None
    ordinal: bool = False
    missing_codes: Sequence[object] = ()
    na_is_missing: bool = True
    categories_are_levels: bool = True


@dataclass
class Typed:
    variable: Variable
    column: Column
    notes: list[str] = field(default_factory=list)
    objection: str | None = None  # why the column must not be modelled as it stands


def typed(name: str, values: "pd.Series[Any]", counts: Floats, declared: Declaration) -> Typed:
    """Type a column. Rows with a count of 0 may bring levels, but have no say in the type."""
    return _Reader(name, values, counts, declared).read()


class _Reader:
    """Works on the distinct values of a column, which are usually few."""

    def __init__(
        self, name: str, values: "pd.Series[Any]", counts: Floats, declared: Declaration
    ) -> None:
        self.name, self.declared, self.notes = name, declared, list[str]()
        self.categories: pd.CategoricalDtype | None = None
        if isinstance(values.dtype, pd.CategoricalDtype):
            self.place, distinct = values.cat.codes.to_numpy(), values.cat.categories
            self.categories = values.dtype if declared.categories_are_levels else None
        else:
            try:
                self.place, distinct = pd.factorize(values)
            except TypeError as error:
                raise DataError(f"{name} holds lists or records. Give one value a row.") from error
        self.people = sums(self.place.astype(np.intp) + 1, counts, len(distinct) + 1)[1:]
        self.is_text = distinct.dtype.kind not in "iuf"
        if self.is_text:
            self.values = np.array([as_level(value) for value in distinct.tolist()], dtype=object)
            self.numbers = _as_numbers(self.values)
        else:
            self.values, self.numbers = distinct.to_numpy(), distinct.to_numpy(np.float64)
        self.present: Bools = ~np.isnan(self.numbers) | self.is_text

    def read(self) -> Typed:
        self._drop_declared_codes()
        numeric = self._settle_numbers()
        discrete = self.declared.discrete
        if not (self.present & (self.people > 0)).any():
            objection = f"{self.name} has no values, so it cannot be modelled. Leave it out."
            return Typed(Variable(self.name), np.full(len(self.place), np.nan), [], objection)
        if discrete is None:
            discrete = not numeric or self.categories is not None or self._has_few_values()
        if numeric:
            self._flag_likely_codes()
        variable, coding = self._levels(numeric) if discrete else self._measurements()
        doubt = self._objection(numeric) if self.declared.discrete is None else None
        return Typed(variable, coding[self.place], self.notes, doubt)

    def _drop_declared_codes(self) -> None:
        codes = [level_key(code) for code in self.declared.missing_codes]
        found = np.isin(self.numbers, [code for code in codes if not isinstance(code, str)])
        if self.is_text:
            self.present &= self.values != ""
            if self.declared.na_is_missing and "NA" not in (self.declared.levels or ()):
                codes.append("NA")
            found |= np.array([str(value) in codes for value in self.values], dtype=bool)
        self._drop(found)

    def _drop(self, found: Bools) -> None:
        found = found & self.present
        if self.people[found].any():
            spellings = listing((repr(as_level(v)) for v in self.values[found]), last="or")
            people = counted(self.people[found].sum(), "value")
            self.notes.append(f"In {self.name}, {spellings} was read as missing ({people}).")
        self.present &= ~found

    def _settle_numbers(self) -> bool:
        """Whether the column holds numbers. It is an error if it nearly does."""
        is_word = self.present & np.isnan(self.numbers)
        if is_word.any():
            spellings = _MISSING_NUMBERS - (set() if self.declared.na_is_missing else {"na"})
            spellings -= {str(level).casefold() for level in self.declared.levels or ()}
            blank = np.zeros_like(is_word)
            blank[is_word] = [str(word).casefold() in spellings for word in self.values[is_word]]
            is_word &= ~blank
            if is_word.any() and not self._read_decimal_commas(is_word):
                self._check_words(is_word, self.present & ~is_word & ~blank)
                return False
            if (blank == self.present).all():
                return False
            self._drop(blank)
        if np.isinf(self.numbers[self.present]).any():
            raise DataError(f"{self.name} holds an infinite value. Correct it, or list it in `na`.")
        return True

    def _read_decimal_commas(self, is_word: Bools) -> bool:
        words = [str(word) for word in self.values[is_word]]
        if (
            self.declared.discrete
            or self.categories is not None
            or not all(re.fullmatch(r"[-+]?\d*,\d+([eE][-+]?\d+)?", word) for word in words)
            or all(re.fullmatch(r"[-+]?[1-9]\d{0,2},\d{3}", word) for word in words)
            or any("." in str(value) for value in self.values[~np.isnan(self.numbers)])
        ):
            return False
        self.numbers[is_word] = [float(word.replace(",", ".")) for word in words]
        self.notes.append(f"In {self.name}, commas were read as decimal points.")
        self._drop_declared_codes()
        return True

    def _check_words(self, is_word: Bools, is_number: Bools) -> None:
        if self.declared.discrete or (
            self.categories is not None and self.declared.discrete is None
        ):
            return
        words = [str(word) for word in self.values[is_word]]
        dressed = [
            w for w in words if re.fullmatch(_DRESSED_NUMBER, w) and not re.fullmatch(_DATE, w)
        ]
        shown = listing(map(repr, dressed or words), 3)
        measured = is_number.sum() > max(MOST_WHOLE_LEVELS, len(words)) or (
            (self.numbers[is_number] % 1).any() and is_number.sum() > len(words)
        )
        if len(dressed) == len(words) and len(words) + is_number.sum() > 2:
            raise DataError(
                f"{self.name} holds numbers with separators or units, such as {shown}, which can "
                "be read in more than one way. Give `decimal`, save them as plain numbers, or "
                "declare the column discrete."
            )
        if measured or self.declared.discrete is False:
            raise DataError(
                f"{self.name} should hold numbers, but holds {shown}. Correct that, list it in "
                "`na` if it means missing, or declare the column discrete."
            )
        if is_number.any():
            self.notes.append(f"{self.name} mixes numbers with {shown}, so all are read as labels.")

    def _seen_numbers(self) -> Floats:
        return np.unique(self.numbers[self.present & (self.people > 0)])

    def _has_few_values(self) -> bool:
        seen = self._seen_numbers()
        return len(seen) <= 2 or (len(seen) <= MOST_WHOLE_LEVELS and not (seen % 1).any())

    def _flag_likely_codes(self) -> None:
        seen = self._seen_numbers()
        for end, rest in ((seen[-1], seen[:-1]), (seen[0], seen[1:])) if len(seen) > 2 else ():
            if end in _LIKELY_CODES and np.abs(rest - end).min() > max(1, np.ptp(rest) / 2):
                self.notes.append(
                    f"In {self.name}, {end:.0f} lies far from the other values. "
                    "If it is a code for missing, list it in `na`."
                )

    def _measurements(self) -> tuple[Variable, Column]:
        return Variable(self.name), np.append(np.where(self.present, self.numbers, np.nan), np.nan)

    def _levels(self, numeric: bool) -> tuple[Variable, Column]:
        own_labels = self.categories is not None or not (numeric and self.is_text)
        if not own_labels:
            spellings = defaultdict(set)
            for number, value in zip(
                self.numbers[self.present], self.values[self.present], strict=True
            ):
                spellings[number].add(str(value))
            if alike := next((group for group in spellings.values() if len(group) > 1), None):
                # In codes such as 1.1 and 1.10 the spelling is the meaning.
                own_labels = bool(self.declared.discrete and self.declared.levels is None)
                fate = "are kept apart, as codes" if own_labels else "were read as one number"
                self.notes.append(f"In {self.name}, spellings such as {listing(alike)} {fate}.")
        labels = [as_level(v) for v in (self.values if own_labels else self.numbers)[self.present]]
        levels = list(dict.fromkeys(labels))
        if self.declared.levels is not None:
            levels = self._declared_levels(levels, self.declared.levels)
        elif self.categories is None:
            levels.sort(key=_sort_key)
        ordered = self.categories is not None and self.declared.levels is None
        ordinal = self.declared.ordinal or bool(
            ordered and self.categories and self.categories.ordered
        )
        variable = Variable(self.name, tuple(levels), ordinal)
        code_of = {level: code for code, level in enumerate(levels)}
        coding = np.full(len(self.values) + 1, -1, dtype=code_type(len(levels)))
        coding[:-1][self.present] = codes = [code_of[label] for label in labels]
        self._note_levels(levels, sums(np.array(codes), self.people[self.present], len(levels)))
        return variable, coding

    def _declared_levels(self, found: list[Level], declared: Sequence[object]) -> list[Level]:
        label_of = {level_key(label): label for label in found}
        keys = [level_key(level) for level in declared]
        if len(set(keys)) < len(keys):
            raise DataError(f"The levels given for {self.name} repeat. List each once.")
        levels = [
            label_of.get(key, as_level(level)) for key, level in zip(keys, declared, strict=True)
        ]
        if stray := [label for label in found if label not in levels]:
            raise DataError(
                f"{self.name} holds {listing(map(repr, stray), 5)}, which is not among the levels "
                f"given. Add it to them, or list it in `na`. {suggestion(stray[0], declared)}"
            )
        return levels

    def _note_levels(self, levels: list[Level], people: Floats) -> None:
        name, labels = self.name, np.array(levels, dtype=object)
        if unseen := labels[people == 0].tolist():
            self.notes.append(
                f"Nobody has {name} = {listing(unseen, last='or')}, so that adds no parameter."
            )
        if (people > 0).sum() == 1:
            self.notes.append(
                f"{name} is {labels[people > 0][0]} for everyone, so it explains nothing."
            )
        elif once := labels[people == 1].tolist():
            self.notes.append(f"Only one person has {name} = {listing(once, 5, last='or')}.")
        alike = defaultdict(list)
        for level in levels:
            folded = unicodedata.normalize("NFKC", str(level)).casefold()
            alike["".join(folded.split()).rstrip(".")].append(repr(level))
        self.notes += [
            f"{name} has the levels {listing(group)}, which differ only in case or spacing, or the "
            "like. They are kept apart: if they are one level, spell them alike."
            for group in alike.values()
            if len(group) > 1
        ]

    def _objection(self, numeric: bool) -> str | None:
        seen = self.present & (self.people > 0)
        distinct, people = seen.sum(), self.people[seen].sum()
        many_words = not numeric and distinct > MOST_WHOLE_LEVELS
        if many_words and all(re.fullmatch(_DATE, str(value)) for value in self.values[seen]):
            return (
                f"{self.name} holds dates, so it is set aside. To model it, turn it into a "
                "number, such as days since the start, or declare it discrete."
            )
        named_so = re.search(r"(^|[\W_])(?i:id)$|[a-z]I[dD]$", self.name)
        if distinct >= 10 and distinct > 0.9 * people and (named_so or not numeric):
            return (
                f"{self.name} differs for nearly everyone, like an identifier, so it is set aside. "
                "To model it, declare it discrete or continuous."
            )
        return None


def _as_numbers(values: Column) -> Floats:
    """NaN for whatever is not a number. Booleans are labels."""
    spelt = pd.Series([str(v) if isinstance(v, bool) else v for v in values], dtype=object)
    return pd.to_numeric(spelt, errors="coerce").to_numpy(np.float64, copy=True)


def _sort_key(level: Level) -> tuple[bool, float, str, str]:
    """Numbers by value, then words. Case is ignored, so that "Yes" comes after "no"."""
    key = level_key(level)
    return isinstance(key, str), 0 if isinstance(key, str) else key, str(key).casefold(), str(level)
