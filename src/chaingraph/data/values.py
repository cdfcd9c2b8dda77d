"""The distinct values of one column, and which of them are missing."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from chaingraph.data.codes import (
    MARKS,
    Verdict,
    codes_among_words,
    is_no_answer,
    may_name_a_place,
    verdicts,
)
from chaingraph.data.orders import is_band, own_order, scale_in_order
from chaingraph.data.variable import Level, as_level, level_key, sort_key
from chaingraph.errors import DataError, listing
from chaingraph.notes import Note, caution, inform
from chaingraph.numerics.arrays import Bools, Column, Floats
from chaingraph.numerics.groups import sums

_MOST_WORDS = 30  # levels among which a number may be a code


@dataclass(frozen=True)
class Declaration:
    """What the user, or the source's own types, say about a column."""

    fault: DataError | None = None  # why the source cannot give the column
    personal: bool = False  # it says who answered, and is not an answer
    discrete: bool | None = None
    levels: Sequence[object] | None = None
    ordinal: bool = False
    missing_codes: Sequence[object] = ()
    finds_codes: bool = True  # NA and plain codes are missing, though nobody listed them
    asks_about_codes: bool = True
    categories_are_levels: bool = True
    labels: Mapping[object, str] = field(default_factory=dict)  # the source's, of its codes
    measure: str | None = None  # the source's: nominal, ordinal, scale or date


class Values:
    """A column as its distinct values, which are usually few, and the `place` of each row."""

    def __init__(
        self, name: str, values: "pd.Series[Any]", counts: Floats, declared: Declaration
    ) -> None:
        self.name, self.declared, self.notes = name, declared, list[Note]()
        self.matched = frozenset[Level]()
        self.categories: pd.CategoricalDtype | None = None
        if isinstance(values.dtype, pd.SparseDtype):
            values = pd.Series(np.asarray(values))
        if values.dtype.kind in "cm":
            raise DataError(
                f"{name} holds {values.dtype} values.",
                "Turn its values into plain numbers, or leave it out.",
            )
        if isinstance(values.dtype, pd.CategoricalDtype):
            self.place, distinct = values.cat.codes.to_numpy(), values.cat.categories
            self.categories = values.dtype if declared.categories_are_levels else None
        else:
            try:
                self.place, distinct = pd.factorize(values)
            except TypeError as error:
                raise DataError(
                    f"{name} holds lists or records.", "Give it one value a row."
                ) from error
        self.people = sums(np.add(self.place, 1, dtype=np.intp), counts, len(distinct) + 1)[1:]
        self.is_text = distinct.dtype.kind not in "iuf"
        if self.is_text:
            self.values = np.array([as_level(value) for value in distinct.tolist()], dtype=object)
            self.numbers = _as_numbers(self.values)
        else:
            self.values, self.numbers = distinct.to_numpy(), distinct.to_numpy(np.float64)
        self.present: Bools = ~np.isnan(self.numbers) | self.is_text
        if self.categories is None:  # a value may be left over from a row that was skipped
            self.present &= (
                np.bincount(self.place + np.intp(1), minlength=len(distinct) + 1)[1:] > 0
                if (self.people == 0).any()
                else True
            )

    @property
    def _seen(self) -> Bools:
        return self.present & (self.people > 0)

    @property
    def _finds_codes(self) -> bool:
        return self.declared.finds_codes and self.categories is None

    def _seen_numbers(self) -> Floats:
        return np.unique(self.numbers[self._seen])

    def _drop_declared_codes(self) -> None:
        listed = {level_key(code) for code in self.declared.missing_codes}
        labelled = {
            level_key(c): text for c, text in self.declared.labels.items() if text in listed
        }
        codes = listed | labelled.keys()
        missing = np.isin(self.numbers, [code for code in codes if not isinstance(code, str)])
        if self.is_text:
            self.present &= self.values != ""
            missing |= np.array([str(value) in codes for value in self.values], dtype=bool)
        held = set(map(level_key, self.values[missing & self.present]))
        self.matched = frozenset(held | {labelled[code] for code in held & labelled.keys()})
        self._drop(missing)
        if self.is_text and self.declared.finds_codes:
            self._drop_marks()

    def _drop_marks(self) -> None:
        marks = {"NA", *MARKS, *map(str.upper, MARKS)}.difference(self.declared.levels or ())
        missing = np.array([value in marks for value in self.values], dtype=bool)
        others = self._seen & ~missing
        words = [str(word) for word in self.values[others & np.isnan(self.numbers)]]
        has_na = "NA" in self.values[missing & self._seen].tolist()
        self._drop(missing)
        if has_na and len(words) == others.sum() > 1 and may_name_a_place(self.name, words):
            self.notes.append(caution("NA may be a level", [self.name], column=self.name))

    def _drop_labelled_codes(self) -> None:
        """Drop the codes that are labelled as no answer, unless they are mere categories."""
        labels = self.declared.labels
        suspects = [code for code, label in labels.items() if is_no_answer(label)]
        if not suspects:
            return
        answers = {code: label for code, label in labels.items() if code not in suspects}
        seen = self._seen_numbers().tolist()
        words = list(answers.values())
        is_list = (
            self.declared.measure != "ordinal"
            and all(number in labels for number in seen)
            and not own_order(words)
            and {word.casefold() for word in words} != {"yes", "no"}
        )

        def is_answer(code: Any) -> bool:
            if is_no_answer(labels[code], surely=True) or isinstance(code, str):
                return False
            if code - 1 in answers and code + 1 in answers:  # such as "Not sure" amid a scale
                return True
            return is_list and code >= 0 and (code - 1 in answers or code + 1 in answers)

        codes = {code for code in suspects if not is_answer(code)}
        self._drop_found(np.array([as_level(v) in codes for v in self.values.tolist()], dtype=bool))

    def _drop_codes_among_words(self) -> None:
        if self.present.sum() > _MOST_WORDS:
            return
        numbers = self.numbers[self.present & ~np.isnan(self.numbers)]
        codes = self.present & np.isin(self.numbers, codes_among_words(numbers.tolist()))
        silent = self.present & np.array([*map(is_no_answer, self.values)], dtype=bool)
        every, answers = (
            list(dict.fromkeys(str(word).casefold() for word in self.values[kept & ~codes]))
            for kept in (self.present, self.present & ~silent)
        )
        # "Don't know" is a category among other words, but has no place on a scale.
        on_a_scale = len(answers) > 2 and scale_in_order(answers) and not scale_in_order(every)
        self._drop_found(codes | silent if on_a_scale and not self.declared.discrete else codes)

    def _settle_codes(self) -> DataError | None:
        """Drop the numbers that are plainly codes, and return the question about any others."""
        declared, seen = self.declared, self._seen
        if declared.levels is not None:
            return None
        values, people = self.numbers[seen], self.people[seen]
        if self.is_text:  # a number may have several spellings
            values, place = np.unique(values, return_inverse=True)
            people = sums(place, people, len(values))
        elif (np.diff(values) < 0).any():
            values, people = values[order := np.argsort(values)], people[order]
        suspects = self._despite_labels(verdicts(self.name, values, people), values)
        self._drop_found(
            np.isin(self.numbers, [c for c in suspects if suspects[c] is Verdict.PLAIN])
        )
        doubtful = [
            as_level(code) for code in sorted(suspects) if suspects[code] is Verdict.DOUBTFUL
        ]
        if doubtful and declared.asks_about_codes and (declared.ordinal or not declared.discrete):
            shown, flag = listing(doubtful, last="or"), ",".join(map(str, doubtful))
            labels = declared.labels
            named = [f"{code} as {labels[code]!r}" for code in doubtful if code in labels]
            labelled = f" The file labels {listing(named)}." if named else ""
            return DataError(
                f"In {self.name}, {shown} stands apart from the other values.{labelled}",
                f"If {shown} means missing, pass na={{{self.name!r}: {doubtful}}} "
                f"(--na {self.name}={flag}). If not, pass na={{{self.name!r}: []}} "
                f"(--na {self.name}=).",
            )
        self.notes += [
            caution("likely code", [self.name], value=code)
            for code in sorted(suspects)
            if suspects[code] is not Verdict.PLAIN
        ]
        return None

    def _despite_labels(
        self, suspects: dict[float, Verdict], values: Floats
    ) -> dict[float, Verdict]:
        """Return the verdicts once the labels are heard, of which none is known to mean no answer.

        A labelled code is one more category in a list, like 99 for "Other". It is in doubt if it is
        negative, or stands apart from a scale or from plain numbers.
        """
        if not (labels := self.declared.labels):
            return suspects
        words = [labels[n] for n in values.tolist() if n in labels and n not in suspects]
        is_list = 2 * len(words) > len(values) - len(suspects) and not own_order(words)
        return {
            code: Verdict.DOUBTFUL if code in labels else verdict
            for code, verdict in suspects.items()
            if code not in labels
            or (
                verdict >= Verdict.DOUBTFUL
                and self.declared.discrete is not False
                and (code < 0 or not is_list)
                and not is_band(labels[code])
                and not own_order([*words, labels[code]])
            )
        }

    def _drop(self, missing: Bools) -> None:
        missing = missing & self.present
        if self.people[missing].any():
            codes = map(as_level, self.values[missing])
            people = round(self.people[missing].sum())
            self.notes.append(inform("read as missing", [self.name], codes=codes, people=people))
        self.present &= ~missing

    def _drop_found(self, missing: Bools) -> None:
        """Drop codes that nobody listed, unless they are among the levels that were given."""
        kept, labels = set(map(level_key, self.declared.levels or ())), self.declared.labels
        codes, people = set(), 0.0
        for place in np.flatnonzero(missing & self.present):
            code = level_key(self.values[place])
            if code not in kept and labels.get(code) not in kept:
                self.present[place] = False
                people += self.people[place]
                codes.add(code)
        if people:
            named = [(code, labels.get(code)) for code in sorted(codes, key=sort_key)]
            self.notes.append(
                caution("codes as missing", [self.name], codes=named, people=round(people))
            )


def _as_numbers(values: Column) -> Floats:
    """Return the values as floats, with NaN for words and for booleans, which are labels."""
    spelt = np.array([str(v) if isinstance(v, bool) else v for v in values], dtype=object)
    return np.array(pd.to_numeric(spelt, errors="coerce"), np.float64)
