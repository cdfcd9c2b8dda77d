"""`diagnose`: every check that suits a fit, allowing for their number."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from chaingraph.data.dataset import Data
from chaingraph.data.reading import Source, as_data
from chaingraph.diagnostics.findings import Check
from chaingraph.diagnostics.incomplete import completed_once, em_overall, sample_of
from chaingraph.diagnostics.responses import ResponseChecks
from chaingraph.diagnostics.tables import CELL_COLUMNS, cell_check, overall, worst_cells
from chaingraph.display.numbers import number, p_text, statistic
from chaingraph.display.progress import shown
from chaingraph.display.summary import Block, Notes, Result, Section, Summary, notes_section, plain
from chaingraph.errors import DataError, Error, ModelError, checked_seed, counted
from chaingraph.families.base import Fit, if_available
from chaingraph.fitting.chains import step_fits, step_name
from chaingraph.fitting.complete import fit_resolved
from chaingraph.inference.conditionals import full_conditional, regression_on, unordered
from chaingraph.inference.scores import ScoreTests
from chaingraph.inference.simulation import Budget
from chaingraph.structure.latent import LatentNormal
from chaingraph.structure.model import Model
from chaingraph.structure.regression import Regression

LEVEL = 0.05
_MOST_OMITTED = 60  # variables in a step, past which only the edges that it has are checked
_MOST_FINDINGS = 3  # of one kind for one response


@dataclass(frozen=True, repr=False)
class Diagnosis(Result):
    """The checks of a fit. One fails if its p-value, adjusted by Holm's method, is below 0.05."""

    made: Sequence[Check]
    cells: pd.DataFrame  # the worst of each discrete step
    notes: Sequence[str]

    @cached_property
    def checks(self) -> pd.DataFrame:
        """Every check, the most telling first."""
        columns = ["response", "check", "about", "statistic", "df", "p_value"]
        frame = pd.DataFrame([check[:6] for check, _ in self._adjusted], columns=columns)
        return frame.astype({"df": "Int64"}).assign(p_adjusted=[p for _, p in self._adjusted])

    @property
    def tests_of_fit(self) -> pd.DataFrame:
        """For each step that has one, with how its p-value was found."""
        return self.checks[self.checks["check"] == "fit"].reset_index(drop=True)

    @property
    def p_value(self) -> float | None:
        """Of the test of fit. With several steps it is the least, times their number."""
        found = self.tests_of_fit["p_value"]
        return min(1.0, float(found.min()) * len(found)) if len(found) else None

    @cached_property
    def failed(self) -> list[Check]:
        return [check for check, p in self._adjusted if p < LEVEL]

    @property
    def findings(self) -> list[str]:
        """A sentence for each check that failed, the worst few of a kind."""
        return self.sentences(self.failed)

    @staticmethod
    def sentences(failed: Iterable[Check]) -> list[str]:
        kinds: dict[tuple[str, str], list[Check]] = {}
        told = set[frozenset[str]]()
        for check in failed:
            if not check.subject or check.subject not in told:
                kinds.setdefault((check.response, check.check), []).append(check)
            told.add(check.subject)
        return [
            f"{check.finding} ({p_text(check.p_value)}). {check.remedy}".strip()
            for kind in kinds.values()
            for check in kind[:_MOST_FINDINGS]
        ]

    @property
    def verdict(self) -> str:
        if not self.made:
            return "The model leaves nothing to check."
        failed = f"{len(self.failed):,}" if self.failed else "None"
        return f"{failed} of {counted(len(self.made), 'check')} failed, allowing for their number."

    def blocks(self) -> tuple[Block, ...]:
        rows = [
            (c.response, statistic(c.statistic), c.df, p_text(c.p_value), c.about)
            for c in self.made
            if c.check == "fit"
        ]
        return (
            self.verdict,
            pd.DataFrame(rows, columns=["step", "deviance", "df", "test of fit", "from"]),
        )

    def summary(self) -> Summary:
        verdict, fits = self.blocks()
        nearest = [
            (c.response, c.check, c.about, number(c.p_value, 2), number(p, 2))
            for c, p in self._adjusted[:10]
        ]
        tables = {
            "The most telling checks": pd.DataFrame(
                nearest, columns=["response", "check", "about", "p", "adjusted"]
            ),
            "The worst cells": self.cells.drop(columns=["response", "p_value"]),
        }
        sections = [Section("", verdict, Notes(self.findings), fits)]
        sections += [Section(title, table) for title, table in tables.items() if len(table)]
        return Summary("Checks of the fit", *sections, *notes_section(self.notes))

    def to_dict(self) -> dict[str, Any]:
        checks = self.checks.astype({"df": object}).replace({pd.NA: None})
        return plain(checks=checks) | self._plain("p_value", "findings", "cells", "notes")

    @cached_property
    def _adjusted(self) -> list[tuple[Check, float]]:
        """The tests of fit are a family apart, because a simulated p-value has a floor."""
        found: list[tuple[Check, float]] = []
        for overall_fit in (True, False):
            family = [check for check in self.made if (check.check == "fit") == overall_fit]
            family.sort(key=lambda check: (check.p_value, -abs(check.statistic)))
            scaled = [check.p_value * (len(family) - rank) for rank, check in enumerate(family)]
            found += zip(family, np.minimum(1, np.maximum.accumulate(scaled)).tolist(), strict=True)
        return sorted(found, key=lambda pair: (pair[1], pair[0].p_value))


@shown("Checking")
def diagnose(fit: Fit[Any], data: Source, *, seed: int | None = None) -> Diagnosis:
    """Check a fit against the data that it was fitted to.

    `seed` fixes the simulation of a test of fit for which chi-squared cannot be trusted.
    """
    if not isinstance(fit, Fit):
        raise ModelError(
            f"`diagnose` takes a result of `fit` or `select`, not a {type(fit).__name__}."
        )
    seed, data = checked_seed(seed), as_data(data)
    data = data.in_memory(fit.observed.keys() & data.variables.keys())
    data.check_has_people("The checks need")
    for step in [] if fit.em else step_fits(fit):
        _check_same_data(step, data)
    return diagnosed(fit, data, seed)


def diagnosed(fit: Fit[Any], data: Data, seed: int, budget: Budget | None = None) -> Diagnosis:
    data.check_has_people("The checks need")
    made: list[Check] = []
    cells, notes, steps = [], [], step_fits(fit)
    if fit.em:
        sample = sample_of(fit, data)
        try:
            made += em_overall(fit, sample, seed, simulated=budget is None)
        except Error as error:
            notes.append(f"The test of fit was not made. {error}")
        data = completed_once(fit, sample, seed)
        steps = [fit_resolved(step.model, data) if step.em else step for step in steps]
        notes.append(
            f"Checks other than the test of fit are on one completion of the data (seed {seed}). "
            "What is filled in agrees with the model, so they miss more than they otherwise would."
        )
    for step, original in zip(steps, step_fits(fit), strict=True):
        rows = data.complete(step.variables)
        try:
            worst, looked_at = worst_cells(step, rows)
            made += cell_check(worst, looked_at)
            cells += [worst] if looked_at else []
            made += () if original.em or (fit.em and fit.df) else overall(step, rows, seed, budget)
        except Error as error:
            notes.append(f"The test of fit for {step_name(step)} was not made. {error}")
        notes += _limits(step)
        for name in filter(step.model.responses.__contains__, step.variables):
            try:
                made += _response_checks(step.model, name, rows)
            except Error as error:
                notes.append(f"Not all checks of {name} could be made. {error}")
    worst = pd.concat(cells, ignore_index=True) if cells else pd.DataFrame(columns=CELL_COLUMNS)
    return Diagnosis(made, worst, notes)


def _check_same_data(step: Fit[Any], data: Data) -> None:
    """A fit keeps no rows, so the test is whether these give the same fit."""

    def figures(fit: Fit[Any]) -> list[float]:
        effects = if_available(fit.effects)
        return [fit.n, fit.loglik or 0.0, *(() if effects is None else effects["estimate"])]

    step.rows(data)
    if data.complete(step.variables).variables == dict(step.variables):
        old, new = figures(step), figures(fit_resolved(step.model, data))
        if len(old) == len(new) and np.allclose(old, new, 1e-6, 1e-6, equal_nan=True):
            return
    raise DataError("These are not the data of the fit. Pass the same, read in the same way.")


def _limits(step: Fit[Any]) -> Iterator[str]:
    if len(step.variables) > _MOST_OMITTED:
        yield f"The absent edges of {step_name(step)} are too many to check."
    if isinstance(step.model, LatentNormal) and step.df and step.p_value is None:
        yield "The test of fit of a latent normal model is not simulated."


def _response_checks(
    model: Model | Regression | LatentNormal, name: str, data: Data
) -> Iterator[Check]:
    if data.sizes.get(name) == 1:
        return
    groups = frozenset[str]()
    if isinstance(model, Model):
        (regression, groups), data = full_conditional(model, name, data), unordered(data)
    elif isinstance(model, Regression):
        # Least squares may leave the range of a probability, where there is no score.
        regression = Regression.from_terms(
            model.response, model.terms, model.link, "ml", model.given
        )
    else:
        link = "probit" if name in data.sizes else None
        data = unordered(data, ordinal=link and name)
        terms = [(), *((other,) for other in sorted(model.given))]
        regression = regression_on(name, terms, model.given, data, link)
    absent = regression.given - regression.predictors
    omitted = [v for v in data.variables if v in absent and len(data.variables) <= _MOST_OMITTED]
    used = data.complete(regression.responses.union(regression.predictors, omitted))
    yield from ResponseChecks(
        ScoreTests.of(regression, used, groups), groups, omitted, isinstance(model, Model)
    )
