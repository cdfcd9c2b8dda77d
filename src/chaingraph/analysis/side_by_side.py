"""The families of Cox and Wermuth side by side: their likelihoods, and their tests."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from chaingraph.analysis.catalogue import Catalogue, Family, Rule
from chaingraph.analysis.profile import profile_likelihood
from chaingraph.data.reading import Source, as_data
from chaingraph.display.numbers import p_text, statistic
from chaingraph.display.progress import shown
from chaingraph.display.summary import Notes, Result, Section, Summary, plain
from chaingraph.errors import Error, ModelError, check_choice, checked_seed, listing
from chaingraph.families.base import if_available
from chaingraph.fitting.resolve import columns_of
from chaingraph.structure.independence import Independence, read_statement
from chaingraph.structure.names import Names, read_names
from chaingraph.structure.tokens import Vocabulary

_NEAR = 4.0  # in AIC: with as many parameters, a likelihood ratio under 7.4
_FAR = 10.0
_MIXINGS = tuple(np.linspace(0, 1, 11).round(1))


@dataclass(frozen=True, repr=False)
class Standing(Result):
    """Whether a hypothesis is a zero "parameter", a "constraint", "stronger" or "not zero"."""

    family: str
    hypothesis: Independence
    standing: str
    explanation: str
    suitable: list[str]  # the families in which it is a zero parameter

    def summary(self) -> Summary:
        return Summary(
            f"That {self.hypothesis}, in the family {self.family!r}", Section("", self.explanation)
        )

    def to_dict(self) -> dict[str, Any]:
        return plain(**vars(self))


@dataclass(frozen=True, repr=False, eq=False)
class FamilyTests(Result):
    """One hypothesis, with a row in `table` for each family. An unsuitable one has no test."""

    hypothesis: Independence
    table: pd.DataFrame
    notes: Sequence[str]

    def summary(self) -> Summary:
        rows = [
            (
                name,
                row["standing"],
                statistic(row["statistic"]),
                int(row["df"]),
                None if np.isnan(row["p_value"]) else p_text(row["p_value"]),
            )
            if np.isfinite(row["statistic"])
            else (name, row["standing"], None, None, None)
            for name, row in self.table.iterrows()
        ]
        table = pd.DataFrame(
            rows, columns=["family", "standing", "statistic", "df", "result"], dtype=object
        )
        return Summary(f"Tests that {self.hypothesis}", Section("", table, Notes(self.notes)))

    def to_dict(self) -> dict[str, Any]:
        return plain(hypothesis=self.hypothesis, table=self.table.reset_index(), notes=self.notes)


@dataclass(frozen=True, repr=False, eq=False)
class FamilyComparison(Result):
    """Every family for the same variables and rows. They are fitted when first asked about."""

    catalogue: Catalogue

    @property
    def table(self) -> pd.DataFrame:
        """Each family's log likelihood, parameters and AIC, the best first."""
        return self._ranking[0]

    @property
    def indistinguishable(self) -> list[str]:
        """The best family, with all that the data cannot separate from it."""
        return list(self.table.index[self.table["behind"] < _NEAR])

    @property
    def verdict(self) -> str:
        near, table = self.indistinguishable, self.table
        if len(near) == len(table):
            spread = np.ptp(table["loglik"].to_numpy())
            return (
                "The data cannot separate these families: their log likelihoods lie within "
                f"{spread:.2f} of each other. Choose by what you need to interpret or test."
            )
        if len(near) > 1:
            return (
                f"The data cannot separate {listing(map(repr, near))}. The others fit less well, "
                f"by {_NEAR:.0f} or more in AIC."
            )
        return f"The family {near[0]!r} fits best, by {table['behind'].iloc[1]:.1f} in AIC."

    @property
    def notes(self) -> list[str]:
        return [*self._ranking[1], *self.catalogue.data.notes]

    def profile(self, mixings: float | Iterable[float] = _MIXINGS) -> "pd.Series[float]":
        """The profile log likelihood from the family "joint", at 0, to "logit", at 1."""
        if not self._has_profile:
            raise ModelError(
                "The profile is for one binary and one continuous variable, with none held fixed."
            )
        values = list(mixings) if isinstance(mixings, Iterable) else [mixings]
        if not all(isinstance(value, Real) and 0 <= float(value) <= 1 for value in values):
            raise ModelError(f"Give numbers from 0 to 1, such as [0, 0.5, 1], not {mixings!r}.")
        return profile_likelihood(self.catalogue.data, values)

    def standing(self, family: str, x: str, y: str, given: Names = ()) -> Standing:
        """How a family treats the hypothesis that `x` is independent of `y` given `given`."""
        check_choice("family", family, self._families)
        hypothesis = self._hypothesis(x, y, given)
        rule = self._rule(family, hypothesis)
        suitable = [
            name for name in self._families if self._rule(name, hypothesis).standing == "parameter"
        ]
        third = listing(set(self.catalogue.names) - {x, y})
        remedy = f"Use {listing(map(repr, suitable), 3, 'or') or '`test`'}."
        explanations = {
            "parameter": "It sets parameters of the family to 0.",
            "constraint": (
                f"It is a constraint: a direct term and one through {third} must cancel. It can be "
                "tested, but not by dropping a term."
            ),
            "stronger": (
                f"Apart from special coincidences it holds only if {x} is independent of both {y} "
                f"and {third}, or {y} of both {x} and {third}. So the family {family!r} is "
                f"unsuitable for testing it. {remedy}"
            ),
            "not zero": (
                f"It is not a zero restriction in the family {family!r}, and with fixed variables "
                f"no more is known. {remedy}"
            ),
        }
        return Standing(
            family,
            hypothesis,
            rule.standing,
            f"{explanations[rule.standing]} {rule.caution}".strip(),
            suitable,
        )

    def test(self, x: str, y: str, given: Names = (), *, family: str | None = None) -> FamilyTests:
        """Test an independence under every suitable family, or under one that is."""
        hypothesis = self._hypothesis(x, y, given)
        if family is not None:
            found = self.standing(family, x, y, given)
            if self._rule(family, hypothesis).test is None:
                raise ModelError(found.explanation)
        rows: dict[str, tuple[object, ...]] = {}
        notes, remarks = [], {}
        for name in self._families if family is None else [family]:
            rule = self._rule(name, hypothesis)
            rows[name] = rule.standing, np.nan, np.nan, None
            try:
                if rule.test:
                    *figures, remarks[name] = rule.test()
                    rows[name] = rule.standing, *figures
            except Error as error:
                if family:
                    raise
                notes.append(f"{name!r} has no test. {error}")
            notes += [f"{name!r}: {rule.caution}"] if rule.caution else []
        table = pd.DataFrame.from_dict(
            rows, "index", columns=["standing", "statistic", "df", "p_value"]
        )
        notes += _by_note(remarks)
        behind = self.table["behind"].reindex(table.dropna().index)
        if poor := list(behind.index[behind > _FAR]):
            notes.append(
                "A test is only as good as its family, and these fit much worse than the best: "
                f"{listing(map(repr, poor))}."
            )
        if (table["standing"] == "not zero").any():
            notes.append("Where it is 'not zero', it sets no parameter to 0, and is not tested.")
        if (table["standing"] == "stronger").any():
            notes.append(
                "Where it is 'stronger', the hypothesis holds only with a further independence, "
                "and is not tested."
            )
        return FamilyTests(
            hypothesis,
            table.astype({"p_value": float}).rename_axis("family"),
            [*notes, *self.catalogue.data.notes],
        )

    def summary(self) -> Summary:
        figures = self.table[["loglik", "n_params", "behind"]].itertuples()
        rows = [
            (name, statistic(loglik), size, statistic(behind))
            for name, loglik, size, behind in figures
        ]
        table = pd.DataFrame(rows, columns=["family", "log likelihood", "parameters", "AIC behind"])
        key = [f"{name}: {self._families[name].description}." for name in self.table.index]
        sections = [
            Section("", self.verdict, table, Notes(self.notes)),
            Section("The families", Notes(key)),
        ]
        if (
            self._has_profile
            and (profile := if_available(lambda: self.profile().to_frame())) is not None
        ):
            spread = np.ptp(profile.to_numpy())
            sections.append(
                Section(
                    "Profile",
                    (f"From 'joint' to 'logit' the profile log likelihood varies by {spread:.2f}."),
                )
            )
        fixed = f", given {listing(self.catalogue.fixed)}" if self.catalogue.fixed else ""
        return Summary(f"Families for {listing(self.catalogue.names)}{fixed}", *sections)

    def to_dict(self) -> dict[str, Any]:
        found = plain(n=self.catalogue.data.n, table=self.table.reset_index())
        return found | self._plain("indistinguishable", "verdict", "notes")

    @cached_property
    def _families(self) -> dict[str, Family]:
        return {family.name: family for family in self.catalogue.families()}

    @property
    def _has_profile(self) -> bool:
        return len(self.catalogue.data.variables) == 2

    @cached_property
    def _ranking(self) -> tuple[pd.DataFrame, list[str]]:
        rows, notes, remarks = {}, [], {}
        for name, family in self._families.items():
            try:
                logliks, sizes, converged, own = zip(
                    *(part() for part in family.parts), strict=True
                )
            except Error as error:
                if name == "joint":
                    raise
                notes.append(f"{name!r} could not be fitted. {error}")
                continue
            remarks[name] = [note for part in own for note in part]
            rows[name] = (
                family.description,
                sum(logliks),
                sum(sizes),
                2 * (sum(sizes) - sum(logliks)),
            )
            notes += (
                []
                if all(converged)
                else [f"{name!r} has no finite estimate, so its log likelihood is an upper limit."]
            )
        table = pd.DataFrame.from_dict(
            rows, "index", columns=["description", "loglik", "n_params", "aic"]
        )
        table = table.assign(behind=table["aic"] - table["aic"].min()).sort_values(
            "aic", kind="stable"
        )
        return table.rename_axis("family"), [*notes, *_by_note(remarks)]

    def _hypothesis(self, x: str, y: str, given: Names) -> Independence:
        names = (*self.catalogue.names, *self.catalogue.fixed)
        known = Vocabulary(names, closed=True, noun="compared or fixed variable")
        a, b, rest = read_statement([x], [y], given, known)
        if held := (a | b).intersection(self.catalogue.fixed):
            raise ModelError(f"{listing(held)} is fixed. Test two of the compared variables.")
        return Independence(a, b, rest.union(self.catalogue.fixed))

    def _rule(self, family: str, hypothesis: Independence) -> Rule:
        key = hypothesis.a | hypothesis.b, bool(hypothesis.given.difference(self.catalogue.fixed))
        rule = self._families[family].rules.get(key, Rule("stronger"))
        # Table 5 is proved for three variables. With more, only a zero parameter carries over.
        return Rule("not zero") if self.catalogue.fixed and rule.standing != "parameter" else rule


def _by_note(remarks: Mapping[str, Sequence[str]]) -> list[str]:
    """Each note once, after the families that it concerns."""
    notes = dict.fromkeys(note for own in remarks.values() for note in own)
    return [
        f"{listing(repr(name) for name, own in remarks.items() if note in own)}: {note}"
        for note in notes
    ]


@shown("Fitting each family")
def compare_families(
    data: Source, variables: Names, *, fixed: Names = (), seed: int | None = None
) -> FamilyComparison:
    """Set out every family for two or three variables, binary and continuous together.

    Args:
        data: `Data`, a path or a dataframe.
        variables: One binary and one or two continuous variables, or two binary and one continuous.
        fixed: Explanatory variables that every model is conditional on, with a linear term each.
        seed: Fixes the simulation that a test may need.
    """
    seed, data = checked_seed(seed), as_data(data)
    names, held = read_names(variables, columns_of(data)), read_names(fixed, columns_of(data))
    if len({*names, *held}) < len(names) + len(held):
        raise ModelError("List each variable once, as compared or as fixed.")
    catalogue = Catalogue(data.complete([*names, *held]), names, held, seed)
    catalogue.families()  # refuses the wrong mix of variables now, not when first printed
    return FamilyComparison(catalogue)
