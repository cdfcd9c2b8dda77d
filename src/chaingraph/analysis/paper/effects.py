"""Tables of effects as journals set them: by level, with numbers, crude and adjusted."""

import math
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, pairwise
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from chaingraph.analysis.hiding import is_nearly_all_different, withholding
from chaingraph.analysis.paper.contrasts import Contrasts, contrasts_of, plain_regression
from chaingraph.data.dataset import Data
from chaingraph.data.design import DesignSize
from chaingraph.data.reading import Source, as_data
from chaingraph.data.retyping import in_codes_of
from chaingraph.data.variable import Level, Variable
from chaingraph.errors import DataError, Error, ModelError, SourceError, check_choice, listing
from chaingraph.families.base import Fit
from chaingraph.families.dashed import CovarianceGraphFit
from chaingraph.families.effects import (
    FIGURES,
    Effect,
    EffectMeasure,
    Outcome,
    PerStep,
    Portion,
    Versus,
    locations,
)
from chaingraph.families.latent import LatentFit
from chaingraph.families.mean_model import MeanModel
from chaingraph.families.protocol import FitSettings
from chaingraph.families.regression import REGRESSION, RegressionFit, SeveralRegressions
from chaingraph.families.workspace import Workspace
from chaingraph.fitting.chains import step_fits, step_names
from chaingraph.notes import Note, Severity, inform
from chaingraph.numerics.arrays import Floats
from chaingraph.numerics.tables.table import Location, Table
from chaingraph.results import Result, plain, rows_called, worded
from chaingraph.search.adaptive.adjusted import Adjusted
from chaingraph.search.adaptive.selection import AdaptiveSelection
from chaingraph.structure.regression import Regression

_ESTIMATES = [f"{kind}{name}" for kind in ("crude_", "") for name in (*FIGURES, "p_value")]
_WORDS = ["response", "outcome", "measure", "variable", "level", "reference", "averaged"]


class Tally(NamedTuple):
    """Some people, and their response. Only the `mean` is weighted."""

    n: int
    events: float  # NaN unless the response is a level or a count
    mean: float


class Row(NamedTuple):
    """A level of a predictor or, where `level` is None, its slope."""

    level: Level | None
    tally: Tally
    crude: Effect | None = None
    adjusted: Effect | None = None
    is_reference: bool = False


class Predictor(NamedTuple):
    name: str
    rows: Sequence[Row]
    averaged: bool


class Panel(NamedTuple):
    """One printed table: a response, or one outcome of a response that has several."""

    response: Variable
    label: str  # the response as its model transforms it
    outcome: Outcome
    measure: EffectMeasure
    predictors: Sequence[Predictor]
    remarks: Sequence[Note]


@dataclass(frozen=True, repr=False)
class EffectsTable(Result):
    """This holds crude and adjusted effects, with a row for each level.

    `save_tables` writes them out.
    """

    panels: Sequence[Panel]
    places: Mapping[str, Location]
    labels: Mapping[str, str]
    design: DesignSize | None
    row_word: str | None = None

    @property
    def notes(self) -> list[str]:
        """Return everything that the reader should know, in sentences."""
        with rows_called(self.row_word):
            return list(dict.fromkeys(worded(n for panel in self.panels for n in panel.remarks)))

    def to_frame(self) -> pd.DataFrame:
        """Return a row for each response, outcome, variable and level.

        A number has the `level` None, and its effects are per unit. A reference level has no
        estimates. `mean` is that of the response, which for a level is a proportion.

        Returns:
            A dataframe of the figures, which are not rounded.

        Examples:
            >>> import chaingraph as cg
            >>> data = cg.example("pain")
            >>> fit = cg.fit("success ~ stage", data)
            >>> fit.effects_table(data).to_frame()["estimate"].round(2).tolist()
            [0.57]
        """
        rows = [
            (
                *(panel.label, str(panel.outcome or ""), panel.measure.value, name),
                *(row.level, row.is_reference, averaged, *row.tally),
                *_figures(row.crude),
                *_figures(row.adjusted),
            )
            for panel in self.panels
            for name, listed, averaged in panel.predictors
            for row in listed
        ]
        frame = pd.DataFrame(rows, columns=[*_WORDS, *Tally._fields, *_ESTIMATES], dtype=object)
        return frame.infer_objects().assign(level=frame["level"])

    def to_dict(self) -> dict[str, Any]:
        design = self.design and self.design._asdict()
        return plain(table=self.to_frame(), design=design) | self._plain("labels", "notes")


def _figures(effect: Effect | None) -> tuple[float, ...]:
    return (*effect.figures, effect.p_value) if effect else (math.nan,) * 4


class _Source(NamedTuple):
    """The regression that gives a predictor's adjusted effects, and the rows for any other."""

    name: str
    fit: Fit[Any] | None
    model: MeanModel | None
    rows_for: Callable[[Regression], Workspace]
    # A curve that a search chose depends on the other variables, so a crude effect has none.
    crude_keeps_curve: bool = True


def table_of_fit(fit: Fit[Any], data: Source, response: str | None) -> EffectsTable:
    """Return the table of a fit, from the data that it was fitted to."""
    data = as_data(data, with_design=True)
    data.check_has_people("A table of effects needs")
    found = {
        model.variable.name: (step, own, model)
        for step in _tabulable_steps(fit)
        for own in (step.regressions.values() if isinstance(step, SeveralRegressions) else [step])
        for model in own.mean_models()
        if model.model_matrix.variables
    }
    panels: list[Panel] = []
    for name in _chosen(response, found, found):
        step, own, model = found[name]
        rows = _rows_of(step, own, model, data)
        rows_for = partial(_on_variables, Workspace(rows))
        predictors = [other for other in own.variables if other in model.model_matrix.variables]
        remarks = [inform("adjusted in table", [name]), *rows.losses]
        if step.em:
            remarks = [remarks[0], inform("counted without EM", n=step.n, complete=rows.n)]
        if isinstance(step, CovarianceGraphFit) and step.part and step.model.pairs:
            remarks.append(inform("fitted together", step_names(step)))
        remarks += (note for note in step.remarks if note.severity is not Severity.INFORMATION)
        sources = [_Source(other, own, model, rows_for) for other in predictors]
        panels += _panels(name, sources, rows, data, remarks)
    return _table(panels, data, locations(data, fit.variables))


def table_of_search(selection: AdaptiveSelection, response: str | None) -> EffectsTable:
    """Return the table of an analysis, from the regressions whose intervals hold after it."""
    rules, found = selection.rules, selection.adjusted
    possible = [
        name
        for earlier, upto in pairwise(rules.reached)
        for name in found
        if name in upto - earlier and found[name].nodewise.predictors[name]
    ]
    later = [name for name in possible if rules.given or name not in rules.blocks[0]]

    def panels_of(name: str) -> list[Panel]:
        source = found[name]
        used = source.workspace.on([name, *source.nodewise.predictors[name]])
        rows = used.of_responses([name]).data
        sources = _sources_of(source)
        remarks = [inform("crude after search"), inform("adjusted after search", [name])]
        own = (note for each in sources if each.fit for note in each.fit.remarks)
        if any(note.code == "steadied" for note in own):
            remarks.append(inform("steadied", [name]))
        if lost := selection.data.n - rows.n:
            remarks.append(inform("not in table", [name], lost=lost, n=selection.data.n))
        if rows.imputations:
            remarks.append(inform("counted without imputations", n=rows.n))
        return list(_panels(name, sources, rows, selection.data, remarks))

    names = _chosen(response, possible, later or possible)
    panels = selection.data.table.together(partial(panels_of, name) for name in names)
    return _table(list(chain.from_iterable(panels)), selection.data, selection.locations)


def _sources_of(source: Adjusted) -> list[_Source]:
    others = source.nodewise.predictors[source.name]
    fits = dict(source.by_level(others))
    return [
        _Source(
            other,
            fit,
            next(fit.mean_models()) if fit else None,
            source.rows,
            crude_keeps_curve=False,
        )
        for other in others
        for fit in [fits.get(other)]
    ]


def _table(panels: Sequence[Panel], data: Data, places: Mapping[str, Location]) -> EffectsTable:
    if not panels:
        raise DataError(
            "The data determine no effect that a table could show.",
            "Use more people, or variables with fewer levels.",
        )
    used = {name for p in panels for name in (p.response.name, *(x.name for x in p.predictors))}
    labels = data.labels_of(sorted(used))
    design = data.design.size if data.design else None
    return EffectsTable(panels, places, labels, design, data.row_word)


def _chosen(response: str | None, possible: Collection[str], usual: Collection[str]) -> list[str]:
    if not possible:
        raise ModelError(
            "No response has a predictor, so there is no table of effects.",
            "Give one a predictor, or save the summary with `save_tables`.",
        )
    if response is None:
        return list(usual)
    check_choice("response with effects named", response, possible)
    return [response]


def _tabulable_steps(fit: Fit[Any]) -> list[Fit[Any]]:
    steps = step_fits(fit)
    if any(step.has_adjusted_effects for step in steps):
        raise ModelError(
            "This model was chosen by a search, so its own intervals would be too narrow.",
            "Use `effects_table` of `cg.analyse`, whose figures hold after the search.",
        )
    if any(isinstance(step, LatentFit) or (step.em and step.em.latent) for step in steps):
        raise ModelError(
            "Nobody's value of a latent variable is known, so there are no events to count.",
            "Save the summary with `save_tables`.",
        )
    return steps


def _rows_of(step: Fit[Any], own: Fit[Any], model: MeanModel, data: Data) -> Data:
    """Return the complete rows of a step, in the codes of one of its regressions."""
    if absent := [name for name in step.variables if name not in data.variables]:
        raise DataError(f"The data have no {listing(absent)}.", "Pass the data of the fit.")
    rows, variables = data.complete(step.variables), dict(own.variables)
    if not isinstance(own, RegressionFit):  # a joint model compares each level with the first
        variables[model.variable.name] = replace(model.variable, ordinal=False)
    if rows.n != step.n and not step.em:
        raise DataError(
            f"The fit used {step.n:,} people, but these data have {rows.n:,} complete rows.",
            "Pass the data of the fit.",
        )
    if (rows.design and dict(rows.design.columns)) != (step.design and dict(step.design.columns)):
        raise DataError(
            "These data and the fit have different weights, strata or clusters.",
            "Read the data as they were read for the fit.",
        )
    return in_codes_of(rows, variables.values())


def _on_variables(workspace: Workspace, model: Regression) -> Workspace:
    return workspace.on(model.variables)


def _panels(
    response: str, sources: Sequence[_Source], rows: Data, as_read: Data, remarks: Sequence[Note]
) -> Iterator[Panel]:
    """Yield a table for each outcome of one response."""
    names = [response, *(source.name for source in sources)]
    withheld = [name for name in names if is_nearly_all_different(as_read, name)]
    if response in withheld:
        raise DataError(
            f"The values of {response} are nearly all different, so its tables would name people.",
            "Choose another `response`.",
        )
    remarks = withholding(remarks, as_read, withheld)
    tasks = {s.name: partial(_crude_and_adjusted, s) for s in sources if s.name not in withheld}
    both = dict(zip(tasks, rows.table.together(tasks.values()), strict=True))
    keys = {e.key.outcome: e.key for _, adjusted in both.values() for e in adjusted.effects}
    for outcome, key in keys.items():
        measure = (
            EffectMeasure.MEAN_DIFFERENCE if key.measure is EffectMeasure.SLOPE else key.measure
        )
        counted = partial(_tallies, rows, rows.variables[response], outcome, measure)
        predictors = [
            _predictor(rows.variables[name], outcome, counted(name), crude, adjusted)
            for name, (crude, adjusted) in both.items()
        ]
        yield Panel(rows.variables[response], key.label, outcome, measure, predictors, remarks)


def _crude_and_adjusted(source: _Source) -> tuple[list[Effect], Contrasts]:
    name, fit, model, rows_for, crude_keeps_curve = source
    if fit is None or model is None or name not in model.model_matrix.variables:
        return [], Contrasts([], False)
    if len(fit.variables[name].labels) == 1:
        return [], Contrasts([], False)
    if isinstance(fit, RegressionFit) and fit.is_held_by_boundary:
        fit = REGRESSION.by_least_squares(fit.model, rows_for(fit.model))
        [model] = fit.mean_models()
    alone = whole = plain_regression(fit, model, name)
    if isinstance(fit, RegressionFit):
        whole = fit.model
        own = REGRESSION.alone(whole, alone.variables)
        # A predictor that is only in products has no term of its own to keep.
        has_term = any(term for term in own.free_terms)
        terms = dict.fromkeys([(), *own.terms, *(() if has_term else alone.terms)])
        alone = whole.with_terms(terms if crude_keeps_curve else alone.terms)
    else:
        whole = whole.conditioned(model.predictors)
    adjusted = contrasts_of(fit, model, name, rows_for(whole).data)
    try:
        rows = rows_for(alone).of_responses([name])  # without the values that were imputed
        crude = REGRESSION.fit(
            alone, rows, FitSettings(vcov=fit.errors.vcov, with_test_of_fit=False)
        )
        return contrasts_of(crude, next(crude.mean_models()), name, rows.data).effects, adjusted
    except SourceError:
        raise
    except Error:  # they are then shown as figures that the data do not determine
        return [], adjusted


def _predictor(
    variable: Variable,
    outcome: Outcome,
    tallies: Sequence[Tally],
    crude: Sequence[Effect],
    adjusted: Contrasts,
) -> Predictor:
    alone, given = (
        {effect.key.contrast: effect for effect in effects if effect.key.outcome == outcome}
        for effects in (crude, adjusted.effects)
    )
    everyone, *at_levels = tallies
    is_slope = PerStep() in given or not variable.is_discrete
    rows = [Row(None, everyone, alone.get(PerStep()), given.get(PerStep()))] if is_slope else []
    # The fit lacks a level that none of its people has, which may be the first.
    references = [contrast.reference for contrast in given if isinstance(contrast, Versus)]
    for level, tally in zip(variable.labels, at_levels, strict=True):
        versus = Versus(level, (references or variable.labels)[0])
        is_reference = level == versus.reference and not is_slope
        rows.append(Row(level, tally, alone.get(versus), given.get(versus), is_reference))
    return Predictor(variable.name, rows, adjusted.averaged)


def _tallies(
    data: Data, response: Variable, outcome: Outcome, measure: EffectMeasure, name: str
) -> list[Tally]:
    """Count everyone whose two values were observed, and then those at each level."""
    if data.imputations:
        data = data.first_copy()
        assert data.imputations
        filled = [mask for n, mask in data.imputations.filled.items() if n in (name, response.name)]
        kept = ~np.any([np.zeros(len(data.table), bool), *filled], axis=0)
        table = data.table.take(kept)
    else:
        table = data.table
    size = data.sizes.get(name, 0)
    kernel = partial(_sums, response, outcome, name, size, bool(data.design))
    sums = table.select([name, response.name]).fold(kernel)
    are_events = isinstance(outcome, Versus) or outcome is Portion.ANY
    has_events = are_events or measure is EffectMeasure.RATE_RATIO
    return [
        Tally(round(n), events if has_events else math.nan, total / weight if weight else math.nan)
        for n, events, weight, total in [sums.sum(axis=0).tolist(), *sums[:size].tolist()]
    ]


def _sums(
    response: Variable, outcome: Outcome, name: str, size: int, one_each: bool, rows: Table
) -> Floats:
    """Return, for each level, the people, their events, their weight and their weighted total."""
    if outcome is Portion.AMOUNT:
        rows = rows.take(rows.columns[response.name] > 0)
    elif isinstance(outcome, Versus):  # so that the counts give the crude odds ratio
        rows = rows.take(np.isin(rows.columns[response.name], list(map(response.code, outcome))))
    values = rows.columns[response.name]
    if isinstance(outcome, Versus):
        values = values == response.code(outcome.level)
    elif outcome is Portion.ANY:
        values = values > 0
    elif response.is_discrete:
        values = np.array(response.scores)[values]
    codes = rows.columns[name] if size else np.zeros(len(rows), np.intp)
    people = np.ones(len(rows)) if one_each else rows.frequencies
    columns = people, people * values, rows.frequencies, rows.frequencies * values
    return np.column_stack([np.bincount(codes, each, max(size, 1)) for each in columns]).astype(
        float
    )
