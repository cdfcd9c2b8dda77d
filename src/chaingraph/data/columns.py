"""What one column means: its missing values, its type and its levels."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from chaingraph.data.numbers import MISSING_NUMBERS
from chaingraph.data.spellings import alike, are_slips
from chaingraph.data.suspects import DATE, MOST_LEVELS, objection
from chaingraph.data.variable import Level, Variable, as_level, level_key
from chaingraph.errors import DataError, TooLargeError, listing, suggestion
from chaingraph.notes import Note, caution, inform
from chaingraph.numerics.arrays import Bools, Column, Floats
from chaingraph.numerics.groups import sums
from chaingraph.numerics.tables.table import code_type

MOST_WHOLE_LEVELS = 7
_LIKELY_CODES = {sign * (10**digits - 1) for sign in (1, -1) for digits in range(1, 10)}
_DRESSED_NUMBER = r"[-+−(]?[$€£¥]? ?[-+−]?\d[\d.,' \xa0\u202f]*[%$€£)]?-?"
_RANGE = r"[<>≤≥]=? ?-?[\d.,]+|[\d.,]+ ?(\+|or (more|less|over)|(-|–|to) ?[\d.,]+)"


@dataclass(frozen=True)
class Declaration:
    """What the user, or the source's own types, say about a column."""

    fault: DataError | None = None  # why the source cannot give the column
    personal: bool = False  # it says who answered, and is not an answer
    discrete: bool | None = None
    levels: Sequence[object] | None = None
    ordinal: bool = False
    missing_codes: Sequence[object] = ()
    na_is_missing: bool = True
    categories_are_levels: bool = True
    labels: Mapping[object, str] = field(default_factory=dict)  # the source's, of its codes
    ordered_source: bool = False


@dataclass
class Typed:
    variable: Variable
    column: Column
    notes: list[Note] = field(default_factory=list)
    objection: Note | None = None  # why the column must not be modelled as it stands


def typed(name: str, values: "pd.Series[Any]", counts: Floats, declared: Declaration) -> Typed:
    """Type a column. Rows with a count of 0 may bring levels, but have no say in the type."""
    if declared.fault:
        raise declared.fault
    if declared.personal and declared.discrete is None:
        reason = inform("who answered", column=name)
        return Typed(Variable(name), np.full(len(values), np.nan), [], reason)
    return _Reader(name, values, counts, declared).read()


class _Reader:
    """Types one column. It works on the distinct values, which are usually few."""

    def __init__(
        self, name: str, values: "pd.Series[Any]", counts: Floats, declared: Declaration
    ) -> None:
        self.name, self.declared, self.notes = name, declared, list[Note]()
        self.categories: pd.CategoricalDtype | None = None
        if isinstance(values.dtype, pd.SparseDtype):
            values = pd.Series(np.asarray(values))
        if values.dtype.kind in "cm":
            raise DataError(
                f"{name} holds {values.dtype} values. Turn them into plain numbers, or leave it "
                "out."
            )
        if isinstance(values.dtype, pd.CategoricalDtype):
            self.place, distinct = values.cat.codes.to_numpy(), values.cat.categories
            self.categories = values.dtype if declared.categories_are_levels else None
        else:
            try:
                self.place, distinct = pd.factorize(values)
            except TypeError as error:
                raise DataError(f"{name} holds lists or records. Give one value a row.") from error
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

    def read(self) -> Typed:
        self._drop_declared_codes()
        numeric = self._settle_numbers()
        discrete = self.declared.discrete
        seen = self.present & (self.people > 0)
        if not seen.any():
            reason = inform("no values", column=self.name)
            return Typed(Variable(self.name), np.full(len(self.place), np.nan), [], reason)
        if discrete is None and 2 * len(self.declared.labels) < seen.sum():
            numbers = self.numbers[seen] if numeric else None
            if doubt := objection(self.name, self.values[seen], numbers, self.people[seen].sum()):
                return Typed(Variable(self.name), np.full(len(self.place), np.nan), [], doubt)
        if discrete is None:
            discrete = (
                not numeric
                or self.categories is not None
                or self._has_few_values()
                or self._is_labelled()
            )
        if discrete and (count := int(self.present.sum())) > MOST_LEVELS:
            raise TooLargeError(
                f"{self.name} has {count:,} levels, and the limit is {MOST_LEVELS:,}. Merge them, "
                "or leave it out."
            )
        if numeric:
            self._flag_likely_codes()
        variable, coding = self._levels(numeric) if discrete else self._measurements()
        return Typed(variable, coding.take(self.place), self.notes)

    def _is_labelled(self) -> bool:
        """Say whether the numbers are codes, because the source labels most of them.

        A label on only a few may well mean a missing value, so that is an error.
        """
        seen, labels = self._seen_numbers(), self.declared.labels
        named = [number for number in seen.tolist() if number in labels]
        ends = len(seen) <= 11 and not (seen % 1).any() and np.diff(seen).max() == 1
        if named and len(named) <= len(seen) / 2 and not ends:
            shown = listing((f"{as_level(number)} as {labels[number]!r}" for number in named), 4)
            raise DataError(
                f"{self.name} holds measurements, but the file labels {shown}. If that means "
                "missing, list the code in `na`. If it is a value, declare the column continuous."
            )
        return len(named) > len(seen) / 2

    def _drop_declared_codes(self) -> None:
        codes = [level_key(code) for code in self.declared.missing_codes]
        codes += [level_key(code) for code, label in self.declared.labels.items() if label in codes]
        missing = np.isin(self.numbers, [code for code in codes if not isinstance(code, str)])
        if self.is_text:
            self.present &= self.values != ""
            if self.declared.na_is_missing and "NA" not in (self.declared.levels or ()):
                codes.append("NA")
            missing |= np.array([str(value) in codes for value in self.values], dtype=bool)
        self._drop(missing)

    def _drop(self, missing: Bools) -> None:
        missing = missing & self.present
        if self.people[missing].any():
            codes = map(as_level, self.values[missing])
            people = round(self.people[missing].sum())
            self.notes.append(inform("read as missing", [self.name], codes=codes, people=people))
        self.present &= ~missing

    def _settle_numbers(self) -> bool:
        """Say whether the column holds numbers, and raise if it holds a few words among them."""
        if (
            np.isinf(self.numbers[self.present]).any()
            and np.isfinite(self.numbers).any()
            and not self.declared.discrete
        ):
            raise DataError(f"{self.name} holds an infinite value. Correct it, or list it in `na`.")
        self.numbers = np.where(np.isinf(self.numbers), np.nan, self.numbers)  # a word, such as Inf
        is_word = self.present & np.isnan(self.numbers)
        if is_word.any():
            spellings = MISSING_NUMBERS - (set() if self.declared.na_is_missing else {"na"})
            spellings -= {str(level).casefold() for level in self.declared.levels or ()}
            blank = np.zeros_like(is_word)
            blank[is_word] = [str(word).casefold() in spellings for word in self.values[is_word]]
            is_word &= ~blank
            if is_word.any():
                self._check_words(is_word, self.present & ~is_word & ~blank)
                return False
            if (blank == self.present).all():
                return False
            self._drop(blank)
        return True

    def _check_words(self, is_word: Bools, is_number: Bools) -> None:
        if self.declared.discrete or (
            self.categories is not None and self.declared.discrete is None
        ):
            return
        words = [str(word) for word in self.values[is_word]]
        dressed = [
            w for w in words if re.fullmatch(_DRESSED_NUMBER, w) and not re.fullmatch(DATE, w)
        ]
        shown = listing(map(repr, dressed or words), 3)
        # Beside a few whole numbers, words such as "3+" are classes.
        few = is_number.sum() <= MOST_WHOLE_LEVELS and not (self.numbers[is_number] % 1).any()
        measured = is_number.sum() > len(words) and not (
            few and all(re.fullmatch(_RANGE, w) for w in words)
        )
        if len(dressed) == len(words) and len(words) + is_number.sum() > 2:
            raise DataError(
                f"{self.name} holds numbers with separators or units, such as {shown}, which "
                "cannot all be read in one way. Save them as plain numbers, or declare the column "
                "discrete."
            )
        if measured or self.declared.discrete is False:
            raise DataError(
                f"{self.name} should hold numbers, but holds {shown}. Correct that, list it in "
                "`na` if it means missing, or declare the column discrete."
            )
        if is_number.any():
            self.notes.append(caution("numbers among words", [self.name], words=dressed or words))

    def _seen_numbers(self) -> Floats:
        return np.unique(self.numbers[self.present & (self.people > 0)])

    def _has_few_values(self) -> bool:
        seen = self._seen_numbers()
        return len(seen) <= 2 or (len(seen) <= MOST_WHOLE_LEVELS and not (seen % 1).any())

    def _flag_likely_codes(self) -> None:
        seen = self._seen_numbers()
        for end, rest in ((seen[-1], seen[:-1]), (seen[0], seen[1:])) if len(seen) > 2 else ():
            if end in _LIKELY_CODES and np.abs(rest - end).min() > max(1, np.ptp(rest) / 2):
                self.notes.append(caution("likely code", [self.name], value=int(end)))

    def _measurements(self) -> tuple[Variable, Column]:
        return Variable(self.name), np.append(np.where(self.present, self.numbers, np.nan), np.nan)

    def _levels(self, numeric: bool) -> tuple[Variable, Column]:
        as_spelt = self.categories is not None or not (numeric and self.is_text)
        if not as_spelt:
            spellings = defaultdict(set)
            for number, value in zip(
                self.numbers[self.present], self.values[self.present], strict=True
            ):
                spellings[number].add(str(value))
            if same := next((group for group in spellings.values() if len(group) > 1), None):
                # In codes such as 1.1 and 1.10 the spelling is the meaning.
                as_spelt = bool(self.declared.discrete and self.declared.levels is None)
                code = "spellings kept apart" if as_spelt else "spellings merged"
                self.notes.append(inform(code, [self.name], spellings=same))
        labels = [as_level(v) for v in (self.values if as_spelt else self.numbers)[self.present]]
        rank: dict[Level, Any] = {label: _sort_key(label) for label in labels}
        if self.declared.labels:
            names = self._value_labels(labels)
            rank = {names[code]: key for code, key in rank.items()}
            labels = [names[code] for code in labels]
        elif self.categories is None and not numeric:
            labels = self._respelt(labels)
        levels = list(dict.fromkeys(labels))
        if self.declared.levels is not None:
            levels = self._declared_levels(levels, self.declared.levels)
        elif self.categories is None:
            levels.sort(key=lambda level: rank[level])
        ordered = self.declared.ordered_source or bool(self.categories and self.categories.ordered)
        has_order = numeric or ordered or self.declared.levels is not None
        if self.declared.ordinal and not has_order:
            raise DataError(
                f"{self.name} holds words, which have no order of their own. Give its levels from "
                f"lowest to highest: ordinal={{{self.name!r}: [...]}} (--ordinal {self.name}=...)."
            )
        ordinal = self.declared.ordinal or (ordered and self.declared.levels is None)
        variable = Variable(self.name, tuple(levels), ordinal)
        code_of = {level: code for code, level in enumerate(levels)}
        coding = np.full(len(self.values) + 1, -1, dtype=code_type(len(levels)))
        coding[:-1][self.present] = codes = [code_of[label] for label in labels]
        self._note_levels(levels, sums(np.array(codes), self.people[self.present], len(levels)))
        return variable, coding

    def _value_labels(self, codes: list[Level]) -> dict[Level, Level]:
        """Return the source's label of each code, unless the user listed the codes as levels."""
        if {level_key(code) for code in codes} <= set(map(level_key, self.declared.levels or ())):
            return {code: code for code in codes}
        names = {code: as_level(self.declared.labels.get(code) or code) for code in codes}
        uses = Counter(names.values())
        return {
            code: f"{name} ({code})" if uses[name] > 1 else name for code, name in names.items()
        }

    def _respelt(self, labels: list[Level]) -> list[Level]:
        """Return each label in one spelling: the one declared, or else the commonest."""
        people: dict[Level, float] = defaultdict(float)
        for label, count in zip(labels, self.people[self.present], strict=True):
            people[label] += count
        declared, new = [as_level(v) for v in self.declared.levels or ()], dict[Level, Level]()
        for group in alike(dict.fromkeys(declared, 0.0) | people):
            shown = listing(map(repr, group))
            listed = [level for level in group if level in declared]
            if len(listed) == 1 or (not listed and are_slips(group)):
                new |= dict.fromkeys(group, (listed or group)[0])
                self.notes.append(
                    inform("levels merged", [self.name], levels=group, kept=new[group[0]])
                )
            elif not self.declared.discrete:
                raise DataError(
                    f"{self.name} has the levels {shown}, which differ only in case. To keep them "
                    "apart, declare the column discrete. To merge them, give its `levels` with "
                    "one of them."
                )
        return [new.get(label, label) for label in labels]

    def _declared_levels(self, observed: list[Level], declared: Sequence[object]) -> list[Level]:
        label_of = {level_key(label): label for label in observed}
        keys = [level_key(level) for level in declared]
        if len(set(keys)) < len(keys):
            raise DataError(f"The levels given for {self.name} repeat. List each once.")
        levels = [
            label_of.get(key, as_level(level)) for key, level in zip(keys, declared, strict=True)
        ]
        if stray := [label for label in observed if label not in levels]:
            raise DataError(
                f"{self.name} holds {listing(map(repr, stray), 5)}, which is not among the levels "
                f"given. Add it to them, or list it in `na`. {suggestion(stray[0], declared)}"
            )
        return levels

    def _note_levels(self, levels: list[Level], people: Floats) -> None:
        name, labels = self.name, np.array(levels, dtype=object)
        if unseen := labels[people == 0].tolist():
            self.notes.append(inform("empty levels", [name], levels=unseen))
        if (people > 0).sum() == 1:
            self.notes.append(caution("one level", [name], level=labels[people > 0][0]))
        elif once := labels[people == 1].tolist():
            self.notes.append(caution("levels seen once", [name], levels=once))
        self.notes += [
            caution("levels alike", [name], levels=group)
            for group in alike(dict(zip(levels, people, strict=True)))
            if self.declared.levels is None
        ]


def _as_numbers(values: Column) -> Floats:
    """Return the values as floats, with NaN for words and for booleans, which are labels."""
    spelt = np.array([str(v) if isinstance(v, bool) else v for v in values], dtype=object)
    return np.array(pd.to_numeric(spelt, errors="coerce"), np.float64)


def _sort_key(level: Level) -> tuple[bool, float, str, str]:
    """Sort numbers by value, then words. Case is ignored, so that "Yes" comes after "no"."""
    key = level_key(level)
    return isinstance(key, str), 0 if isinstance(key, str) else key, str(key).casefold(), str(level)
