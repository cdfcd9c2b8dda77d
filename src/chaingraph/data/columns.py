"""What one column means: its type and its levels."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from chaingraph.data.codes import is_no_answer
from chaingraph.data.numbers import MISSING_NUMBERS
from chaingraph.data.orders import bands_in_order, is_band, own_order
from chaingraph.data.spellings import alike, are_slips
from chaingraph.data.suspects import DATE, MOST_LEVELS, numbers_rows, objection
from chaingraph.data.unit_codes import are_unit_codes
from chaingraph.data.values import Declaration, Values
from chaingraph.data.variable import Level, Variable, as_level, level_key, sort_key
from chaingraph.errors import DataError, TooLargeError, listing, suggestion
from chaingraph.notes import Note, caution, inform
from chaingraph.numerics.arrays import Bools, Column, Floats
from chaingraph.numerics.groups import sums
from chaingraph.numerics.tables.table import code_type

MOST_WHOLE_LEVELS = 7
_MOST_CLASSES = 15  # numbers that are levels if they come with words, such as 0 to 9 and "10+"
_MOST_MEASURED = 50  # values of a column that is discrete only because SPSS says so
_DRESSED_NUMBER = r"[-+−(]?[$€£¥]? ?[-+−]?\d[\d.,' \xa0\u202f]*[%$€£)]?-?"


@dataclass
class Typed:
    variable: Variable
    column: Column
    notes: list[Note] = field(default_factory=list)
    objection: Note | None = None  # why the column must not be modelled as it stands
    fault: DataError | None = None  # what to raise if it is used
    matched: frozenset[Level] = frozenset()  # the listed codes for missing that it holds

    @classmethod
    def faulty(cls, name: str, fault: DataError) -> "Typed":
        # The note is saved with fits, so it leaves out the finding, which may quote someone's cell.
        remedy = str(fault).removeprefix(fault.finding).strip()
        note = caution("unusable", column=name, remedy=remedy)
        return cls(Variable(name), np.empty(0), objection=note, fault=fault)


def typed(
    name: str, values: "pd.Series[Any]", counts: Floats, declared: Declaration, in_rows: bool = True
) -> Typed:
    """Type a column. Rows with a count of 0 may bring levels, but have no say in the type.

    A fault is kept for when the column is used, unless it contradicts the type that was declared.
    Without `in_rows`, the values are the distinct ones of stored rows, each with its people.
    """
    if declared.fault:
        return Typed.faulty(name, declared.fault)
    if declared.personal and declared.discrete is None:
        reason = inform("who answered", column=name)
        return Typed(Variable(name), np.full(len(values), np.nan), [], reason)
    try:
        reader = _Reader(name, values, counts, declared)
    except DataError as error:
        return Typed.faulty(name, error)
    has_counts = bool((counts != 1).any())
    may_number = declared.discrete is None and (in_rows or not has_counts)
    if may_number and numbers_rows(name, reader.place, reader.numbers, has_counts):
        return reader.set_aside(inform("identifier", column=name))
    return reader.read()


class _Reader(Values):
    """Types one column."""

    def read(self) -> Typed:
        self._drop_declared_codes()
        try:
            result = self._typed()
        except DataError as error:
            if self.declared.discrete is not None:
                raise
            result = Typed.faulty(self.name, error)
        result.matched = self.matched
        return result

    def _typed(self) -> Typed:
        declared = self.declared
        if declared.measure == "date" and declared.discrete is None:
            return self.set_aside(inform("dates", column=self.name))
        if self._finds_codes:
            self._drop_labelled_codes()
        numeric = self._settle_numbers()
        if not self._seen.any():
            return self.set_aside(inform("no values", column=self.name))
        if declared.discrete is None and 2 * len(declared.labels) < (seen := self._seen).sum():
            numbers = self.numbers[seen] if numeric else None
            if doubt := objection(self.name, self.values[seen], numbers, self.people[seen].sum()):
                return self.set_aside(doubt)
        if self._finds_codes and not numeric:
            self._drop_codes_among_words()
        elif self._finds_codes and (question := self._settle_codes()):
            return Typed.faulty(self.name, question)
        discrete = self._is_discrete(numeric)
        if not discrete and self._holds_unit_codes():
            seen = self._seen
            if doubt := objection(self.name, self.values[seen], None, self.people[seen].sum()):
                return self.set_aside(doubt)
            self.notes.append(inform("codes of units", [self.name]))
            self.declared, discrete = replace(declared, measure="nominal"), True
        if discrete and (count := int(self.present.sum())) > MOST_LEVELS:
            raise TooLargeError(
                f"{self.name} has {count:,} levels, and the limit is {MOST_LEVELS:,}. Merge them, "
                "or leave it out."
            )
        variable, coding = self._levels(numeric) if discrete else self._measurements()
        return Typed(variable, coding.take(self.place), self.notes)

    def set_aside(self, reason: Note) -> Typed:
        return Typed(Variable(self.name), np.full(len(self.place), np.nan), [], reason)

    def _is_discrete(self, numeric: bool) -> bool:
        if self.declared.discrete is not None:
            return self.declared.discrete
        if not numeric or self.categories is not None:
            return True
        seen, measure = self._seen_numbers(), self.declared.measure
        whole = (seen == np.floor(seen)).all()
        if len(seen) <= 2 or (whole and len(seen) <= MOST_WHOLE_LEVELS and measure != "scale"):
            return True
        # SPSS gives a measure by default, so one that the values belie is not the user's word.
        if measure in ("nominal", "ordinal") and whole and len(seen) <= _MOST_MEASURED:
            return True
        return bool(self.declared.labels) and self._is_labelled()

    def _holds_unit_codes(self) -> bool:
        """Say whether numbers that would be continuous are labels, and so are read as words are."""
        seen = self._seen
        return self.declared.discrete is None and are_unit_codes(
            self.name, self.numbers[seen], self.people[seen]
        )

    def _is_labelled(self) -> bool:
        """Say whether the numbers are codes, because the source labels most of them.

        A label on only a few may well mean a missing value, so that is an error.
        """
        seen, labels = self._seen_numbers(), self.declared.labels
        named = [number for number in seen.tolist() if number in labels]
        odd = [number for number in named if not is_band(labels[number])]  # "89 or older" is not
        ends = len(seen) <= 11 and not (seen % 1).any() and np.diff(seen).max() == 1
        if odd and len(named) <= len(seen) / 2 and not ends and self.declared.asks_about_codes:
            shown = listing((f"{as_level(number)} as {labels[number]!r}" for number in odd), 4)
            raise DataError(
                f"{self.name} holds measurements, but the file labels {shown}.",
                "If a labelled number means missing, list it in `na`. If it is a value, declare "
                "the column continuous.",
            )
        return len(named) > len(seen) / 2

    def _settle_numbers(self) -> bool:
        """Say whether the column holds numbers, and raise if it holds a few words among them."""
        if (
            np.isinf(self.numbers[self.present]).any()
            and np.isfinite(self.numbers).any()
            and not self.declared.discrete
        ):
            raise DataError(
                f"{self.name} holds an infinite value.",
                "Correct the infinite value, or list it in `na`.",
            )
        self.numbers = np.where(np.isinf(self.numbers), np.nan, self.numbers)  # a word, such as Inf
        is_word = self.present & np.isnan(self.numbers)
        if is_word.any():
            spellings = MISSING_NUMBERS - {
                str(level).casefold() for level in self.declared.levels or ()
            }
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
        if len(dressed) == len(words) and len(words) + is_number.sum() > 2:
            raise DataError(
                f"{self.name} holds numbers with separators or units, such as {shown}, which "
                "cannot all be read in one way.",
                "Save its values as plain numbers, or declare the column discrete.",
            )
        levels = self.values[is_word | is_number].tolist()
        few = is_number.sum() <= _MOST_CLASSES and self.declared.discrete is None
        if few and not all(map(is_no_answer, words)) and bands_in_order(_answers(levels)):
            return
        # Beside a few small numbers, a word that many people have is a class, as K is among grades.
        common = self.people[is_word] >= max(3, 0.001 * self.people.sum())
        are_classes = (
            few
            and (
                is_number.sum() <= MOST_WHOLE_LEVELS or np.abs(self.numbers[is_number]).max() <= 20
            )
            and all(often or is_band(word) for word, often in zip(words, common, strict=True))
            and not any(map(is_no_answer, words))
        )
        if (is_number.sum() > len(words) and not are_classes) or self.declared.discrete is False:
            raise DataError(
                f"{self.name} should hold numbers, but holds {shown}.",
                "Correct the words among its numbers, list them in `na` if they mean missing, or "
                "declare the column discrete.",
            )
        if is_number.any():
            self.notes.append(caution("numbers among words", [self.name], words=dressed or words))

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
        rank: dict[Level, Any] = {label: sort_key(label) for label in labels}
        code_of_label: dict[Level, Level] = {}
        if self.declared.labels:
            names = self._value_labels(labels)
            rank = {names[code]: key for code, key in rank.items()}
            labels = [names[code] for code in labels]
            code_of_label = {label: code for code, label in names.items()}
        elif self.categories is None and not numeric:
            labels = self._respelt(labels)
        levels = list(dict.fromkeys(labels))
        ordered = self.declared.measure == "ordinal" or bool(
            self.categories and self.categories.ordered
        )
        if self.declared.levels is not None:
            levels = self._declared_levels(levels, self.declared.levels)
        elif self.categories is None:
            levels.sort(key=lambda level: rank[level])
            if any(isinstance(level, str) for level in levels):
                levels, is_scale = self._in_own_order(levels)
                ordered |= is_scale
        has_order = numeric or ordered or self.declared.levels is not None
        if self.declared.ordinal and not has_order:
            raise DataError(
                f"{self.name} holds words, which have no order of their own. Give its levels from "
                f"lowest to highest: ordinal={{{self.name!r}: [...]}} (--ordinal {self.name}=...)."
            )
        ordinal = self.declared.ordinal or (ordered and self.declared.levels is None)
        behind = [code_of_label.get(level) for level in levels] if ordinal and numeric else []
        scores = [code for code in behind if isinstance(code, int | float)]
        ranks = scores if len(scores) == len(levels) and scores == sorted(scores) else []
        nominal = self.declared.measure == "nominal" and not ordinal
        variable = Variable(self.name, tuple(levels), ordinal, tuple(ranks), nominal)
        code_of = {level: code for code, level in enumerate(levels)}
        coding = np.full(len(self.values) + 1, -1, dtype=code_type(len(levels)))
        coding[:-1][self.present] = codes = [code_of[label] for label in labels]
        self._note_levels(levels, sums(np.array(codes), self.people[self.present], len(levels)))
        return variable, coding

    def _in_own_order(self, levels: list[Level]) -> tuple[list[Level], bool]:
        """Return the levels in any order that their words give, and whether that is ordinal."""
        declared, order = self.declared, own_order(levels)
        if declared.labels and len(levels) > 2:  # the codes give the order
            only_ends = not any(isinstance(level, str) for level in levels[1:-1])
            is_scale = order in (levels, levels[::-1]) or (only_ends and len(levels) > 3)
            order = levels if is_scale and declared.measure != "nominal" else None
        elif order is None and not declared.labels and (bands := bands_in_order(_answers(levels))):
            return bands + [level for level in levels if level not in bands], False
        if order is None:
            return levels, False
        # A column that is declared discrete is nominal.
        is_ordinal = declared.ordinal or (len(order) > 2 and not declared.discrete)
        if len(order) == 2 and order != levels:
            self.notes.append(inform("event by its word", [self.name], levels=order))
        elif len(order) > 2 and (is_ordinal or order != levels):
            self.notes.append(inform("order of words", [self.name], levels=order))
        return order, is_ordinal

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
                    f"{self.name} has the levels {shown}, which differ only in case.",
                    "To keep such spellings apart, declare the column discrete. To merge them, "
                    "give its `levels` with one of them.",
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


def _answers(levels: list[Level]) -> list[Level]:
    if len(levels) > 4 * _MOST_CLASSES:  # too many to be bands
        return levels
    return [level for level in levels if not is_no_answer(level)]
