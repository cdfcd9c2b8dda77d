"""`diagnose`: every check that suits a fit, allowing for their number."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from chaingraph.data.codes import LEADING
from chaingraph.data.dataset import Data
from chaingraph.data.reading import Source, as_data
from chaingraph.data.retyping import typed_as
from chaingraph.diagnostics.findings import Check, worst_findings
from chaingraph.diagnostics.incomplete import completed_once, em_overall, sample_of
from chaingraph.diagnostics.responses import ResponseChecks
from chaingraph.diagnostics.tables import CELL_COLUMNS, cell_check, overall, worst_cells
from chaingraph.errors import DataError, Error, ModelError, checked_seed
from chaingraph.families.base import Fit
from chaingraph.families.protocol import FitSettings
from chaingraph.families.registry import family_of
from chaingraph.families.regression import ScoreTests
from chaingraph.families.workspace import Workspace
from chaingraph.fitting.chained import with_imputations
from chaingraph.fitting.chains import step_fits, step_names
from chaingraph.fitting.complete import fit_resolved
from chaingraph.inference.simulation import Budget
from chaingraph.keywords import checks_keywords
from chaingraph.notes import Note, caution, inform
from chaingraph.numerics.groups import holm
from chaingraph.progress import shown
from chaingraph.results import Noted, Result, plain, worded
from chaingraph.structure.chain import Step

LEVEL = 0.05
_OTHER_DATA = "These are not the data of the fit. Pass the same, read in the same way."
_MOST_OMITTED = 60  # variables in a step, past which only the edges that it has are checked


@dataclass(frozen=True, repr=False)
class Diagnosis(Result, Noted):
    """This holds the checks of a fit.

    A check fails if its p-value, adjusted by Holm's method, is below 0.05.
    """

    made: Sequence[Check]
    cells: pd.DataFrame  # the worst of each discrete step
    remarks: Sequence[Note]

    @cached_property
    def checks(self) -> pd.DataFrame:
        """Return every check, the most telling first."""
        columns = ["response", "check", "about", "statistic", "df", "p_value"]
        frame = pd.DataFrame([check[:6] for check, _ in self.adjusted], columns=columns)
        return frame.astype({"df": "Int64"}).assign(p_adjusted=[p for _, p in self.adjusted])

    @property
    def tests_of_fit(self) -> pd.DataFrame:
        """Return the test of fit of each step that has one, with how its p-value was found."""
        return self.checks[self.checks["check"] == "fit"].reset_index(drop=True)

    @property
    def p_value(self) -> float | None:
        """Return the p-value of the test of fit.

        With several steps, the least times their number.
        """
        p_values = self.tests_of_fit["p_value"]
        return min(1.0, float(p_values.min()) * len(p_values)) if len(p_values) else None

    @cached_property
    def failed(self) -> list[Check]:
        """Return the checks that failed."""
        return [check for check, p in self.adjusted if p < LEVEL]

    @property
    def findings(self) -> list[str]:
        """Return a sentence for each check that failed, the worst few of a kind."""
        return worded(worst_findings(self.failed))

    @property
    def verdict(self) -> str:
        """Return a sentence on how many checks failed."""
        return worded([inform("checks failed", made=len(self.made), failed=len(self.failed))])[0]

    def to_dict(self) -> dict[str, Any]:
        checks = self.checks.astype({"df": object}).replace({pd.NA: None})
        return plain(checks=checks) | self._plain("p_value", "findings", "cells", "notes")

    @cached_property
    def adjusted(self) -> list[tuple[Check, float]]:
        """Return each check with Holm's p-value.

        Tests of fit are corrected among themselves: a simulated p-value is never small enough to
        survive a correction for all the checks.
        """
        pairs: list[tuple[Check, float]] = []
        for overall_fit in (True, False):
            family = [check for check in self.made if (check.check == "fit") == overall_fit]
            family.sort(key=lambda check: (check.p_value, -abs(check.statistic)))
            adjusted = holm(np.array([check.p_value for check in family]))
            pairs += zip(family, adjusted.tolist(), strict=True)
        return sorted(pairs, key=lambda pair: (pair[1], pair[0].p_value))


@checks_keywords
@shown("Checking")
def diagnose(fit: Fit[Any], data: Source, *, seed: int | None = None) -> Diagnosis:
    """Check a fit against the data that it was fitted to.

    The checks are model-based whatever the `vcov` of the fit, since the model is what they examine.

    Args:
        fit: A result of `fit` or `select`.
        data: The data of that fit: `Data`, a path or a dataframe.
        seed: Fixes the simulation of a test of fit for which chi-squared cannot be trusted. By
            default it is 0.

    Returns:
        A `Diagnosis`, with a table of all the `checks`, and `findings` on those that failed.

    Examples:
        >>> import chaingraph as cg
        >>> data = cg.example("admissions")
        >>> fit = cg.fit("[gender department][department admission]", data)
        >>> round(cg.diagnose(fit, data).p_value, 3)
        0.001
    """
    if not isinstance(fit, Fit):
        raise ModelError(
            f"`diagnose` takes a result of `fit` or `select`, not a {type(fit).__name__}."
        )
    seed, data = checked_seed(seed), as_data(data, with_design=True)
    data = data.in_memory(fit.observed.keys() & data.variables.keys())
    data = typed_as(data, fit.observed.values())
    data.check_has_people("The checks need")
    workspace = Workspace(data)
    for step in [] if fit.em or _is_imputed(fit) else step_fits(fit):
        _check_same_data(step, workspace)
    diagnosis = diagnosed(fit, workspace, seed)
    codes = (note for note in data.remarks_on(fit.variables) if note.code in LEADING)
    return replace(diagnosis, remarks=[*codes, *diagnosis.remarks])


def diagnosed(
    fit: Fit[Any], workspace: Workspace, seed: int, budget: Budget | None = None
) -> Diagnosis:
    """Make every check of a fit. A `budget` limits the simulations, as it does in `analyse`."""
    workspace.data.check_has_people("The checks need")
    made: list[Check] = []
    cells, steps = [], step_fits(fit)
    notes = [inform("checks under a design")] if workspace.data.design else []
    if fit.em:
        incomplete = sample_of(fit, workspace.data)
        try:
            made += em_overall(fit, incomplete, seed, simulated=budget is None)
        except Error as error:
            notes.append(caution("fit not tested", reason=str(error)))
        workspace = Workspace(completed_once(fit, incomplete, seed))
        steps = [fit_resolved(step.model, workspace) if step.em else step for step in steps]
        notes.append(caution("checked on one completion", seed=seed))
    workspaces = [workspace.on(step.variables) for step in steps]
    if _is_imputed(fit):
        workspaces = _completed_once(fit, workspace.data, seed)
        steps = [fit_resolved(s.model, rows) for s, rows in zip(steps, workspaces, strict=True)]
        notes.append(caution("checked on one completion", seed=seed))
    for step, original, rows in zip(steps, step_fits(fit), workspaces, strict=True):
        try:
            worst, looked_at = worst_cells(step, rows.data)
            made += cell_check(worst, looked_at)
            cells += [worst] if looked_at else []
            made += () if original.em or (fit.em and fit.df) else overall(step, rows, seed, budget)
        except Error as error:
            notes.append(caution("step not tested", step_names(step), reason=str(error)))
        notes += _unchecked_notes(step)
        for name in filter(step.model.responses.__contains__, step.variables):
            try:
                made += _response_checks(step.model, name, rows)
            except Error as error:
                notes.append(caution("checks not made", [name], reason=str(error)))
    worst = pd.concat(cells, ignore_index=True) if cells else pd.DataFrame(columns=CELL_COLUMNS)
    return Diagnosis(made, worst, notes)


def _is_imputed(fit: Fit[Any]) -> bool:
    return any(step.errors.imputations for step in step_fits(fit))


def _completed_once(fit: Fit[Any], data: Data, seed: int) -> list[Workspace]:
    """Return the rows of each step of a fit that pools imputations, from one imputation."""
    completed = Workspace(with_imputations(data, fit.variables, seed).first_copy())
    workspaces = []
    for step in step_fits(fit):
        everyone = completed.on(step.variables)
        rows = everyone.data
        if rows.n != step.n:  # the step left out those whose responses were imputed
            rows = everyone.of_responses(step.model.responses).data
        if rows.n != step.n:
            raise DataError(_OTHER_DATA)
        workspaces.append(Workspace(replace(rows, imputations=None)))
    return workspaces


def _check_same_data(step: Fit[Any], workspace: Workspace) -> None:
    """Raise unless these data give the same fit, since a fit shows no rows to compare."""

    def figures(fit: Fit[Any]) -> list[float]:
        values = [fit.n, fit.loglik or 0.0]
        with suppress(Error):
            values += [value for _, effects in fit.effect_estimands() for value in effects.values]
        return values

    step.rows(workspace.data)
    if workspace.data.complete(step.variables).variables == dict(step.variables):
        refit = fit_resolved(step.model, workspace, FitSettings(vcov="model", for_test=True))
        old, new = figures(step), figures(refit)
        if (
            step.design == refit.design
            and len(old) == len(new)
            and np.allclose(old, new, 1e-6, 1e-6, equal_nan=True)
        ):
            return
    raise DataError(_OTHER_DATA)


def _unchecked_notes(step: Fit[Any]) -> Iterator[Note]:
    """Yield a note on each kind of check that the step is too large or too slow for."""
    if len(step.variables) > _MOST_OMITTED:
        yield caution("too many absent edges", step_names(step))
    simulated = step.df and not step.design and step.p_value is None
    if simulated and family_of(step.model).has_underlying_normals:
        yield caution("latent fit not simulated")


def _response_checks(model: Step, name: str, workspace: Workspace) -> Iterator[Check]:
    if workspace.data.sizes.get(name) == 1:
        return
    regression, data, groups, joint = family_of(model).conditional(model, name, workspace.data)
    absent = regression.given - regression.predictors
    omitted = [v for v in data.variables if v in absent and len(data.variables) <= _MOST_OMITTED]
    used = workspace.seeing(data).on(regression.responses.union(regression.predictors, omitted))
    yield from ResponseChecks(ScoreTests(regression, used, groups), groups, omitted, joint)
