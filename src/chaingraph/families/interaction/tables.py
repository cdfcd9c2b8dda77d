"""An interaction model's canonical parameters, logistic regressions and moments, as frames."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import combinations, combinations_with_replacement

import numpy as np
import pandas as pd

from chaingraph.errors import TooLargeError
from chaingraph.families.effects import MOST_EFFECTS, cell_names
from chaingraph.families.interaction.estimates import Estimates
from chaingraph.families.interaction.linked import LinkedPieces
from chaingraph.families.intervals import Wald
from chaingraph.families.parts import Estimands, Role
from chaingraph.numerics.arrays import Floats, check_size
from chaingraph.numerics.solvers.gaussian import Cells
from chaingraph.numerics.tables.table import Table
from chaingraph.structure.terms import Term, score_of

_ROLES = {"probability": Role.ODDS, "mean": Role.MEAN}
Walds = Callable[[Sequence[Estimands]], list[Wald]]


def canonical_table(estimates: Estimates, walds: Walds) -> pd.DataFrame:
    frames = []
    for term, points, wald in _coefficients(estimates, estimates.terms(), walds):
        # The density holds −½ y'Ky.
        factor = 1 if len(term.continuous) < 2 else -2 if len(set(term.continuous)) == 1 else -1
        columns = {
            "parameter": ("discrete", "linear", "precision")[len(term.continuous)],
            "variables": ", ".join([*map(score_of, sorted(term.scored)), *term.continuous]),
            "levels": cell_names(points, sorted(term.discrete), estimates.variables),
            "estimate": factor * wald.values,
            "se": abs(factor) * wald.se,
        }
        frames.append(pd.DataFrame(columns))
    return pd.concat(frames, ignore_index=True)


def _coefficients(
    estimates: Estimates, terms: Sequence[Term], walds: Walds
) -> Iterator[tuple[Term, Table, Wald]]:
    listed = [estimates.coefficients(term) for term in terms]
    errors = walds([estimands for _, estimands in listed])
    return zip(terms, (points for points, _ in listed), errors, strict=True)


def logistic_table(estimates: Estimates, target: str, walds: Walds) -> pd.DataFrame:
    if estimates.has_scores(target):
        block = estimates.regression_with_scores(target)
        [wald], index = walds([block.estimands]), pd.Index(list(block.terms), name="term")
        if block.levels:
            index = pd.MultiIndex.from_arrays([list(block.levels), index], names=["level", "term"])
        return pd.DataFrame({"estimate": wald.values, "se": wald.se}, index)
    rows, labels = [], {name: variable.labels for name, variable in estimates.variables.items()}

    # These are odds of a discrete response, whatever else their terms hold.
    def of_odds(listed: Sequence[Estimands]) -> list[Wald]:
        return walds([replace(e, key=("logistic", *e.key[1:]), role=Role.ODDS) for e in listed])

    terms = [term for term in estimates.terms() if target in term.discrete]
    for term, points, wald in _coefficients(estimates, terms, of_odds):
        numeric = list(term.continuous)
        if len(set(numeric)) < len(numeric):
            numeric = [f"I({numeric[0]} ** 2)"]
        for row, figures in enumerate(zip(wald.values, wald.se, strict=True)):
            level = {name: labels[name][codes[row]] for name, codes in points.columns.items()}
            factors = [f"{name}[T.{level[name]}]" for name in sorted(term.discrete - {target})]
            rows.append((level[target], ":".join(factors + numeric) or "Intercept", *figures))
    table = pd.DataFrame(rows, columns=["level", "term", "estimate", "se"]).set_index(
        ["level", "term"]
    )
    return table.loc[list(labels[target][1:])] if len(labels[target]) > 2 else table.droplevel(0)


def moment_table(whole: LinkedPieces, estimates: Estimates, walds: Walds) -> pd.DataFrame:
    """Return each cell's moments and errors, with continuous given variables at their means."""
    names, numeric = whole.piece.normals, whole.piece.parents & whole.piece.continuous
    variables = estimates.variables
    given_cells = whole.parent_rows.margin(whole.piece.parents - numeric)
    if isinstance(whole.known, str):
        raise TooLargeError(whole.known)
    whole.check_has_maximum()
    given_cells = given_cells.with_columns(
        {n: np.full(len(given_cells), whole.places[n].mean) for n in numeric}
    )
    rows, cells = whole.cells(given_cells)
    check_size(
        len(rows) * (len(names) + 1) ** 2, "Listing the moments", "Fit a margin.", MOST_EFFECTS
    )
    where = cell_names(rows, [name for name in variables if name in rows.columns], variables)
    moments: list[tuple[str, tuple[str, ...], Floats, Floats]] = []
    if whole.piece.responses.difference(names):
        shares = (
            cells.frequencies / np.bincount(cells.given_cell, cells.frequencies)[cells.given_cell]
        )
        moments.append(("probability", (), shares, shares[:, None] * cells.scores))
    moments += _normal_moments(cells, names, *whole.coding.scales(names))
    listed = [
        Estimands(
            ("moments", parameter, *about),
            values,
            [estimates.density.gradient(whole, gradients)],
            _ROLES.get(parameter, Role.SPREAD),
            about[0] if parameter == "mean" else None,
        )
        for parameter, about, values, gradients in moments
    ]
    tables = [
        pd.DataFrame(
            {
                "cell": where,
                "parameter": parameter,
                "variables": ", ".join(about),
                "estimate": wald.values,
                "se": wald.se,
            }
        )
        for (parameter, about, _, _), wald in zip(moments, walds(listed), strict=True)
    ]
    return pd.concat(tables).sort_index(kind="stable").reset_index(drop=True)


def _normal_moments(
    cells: Cells, names: Sequence[str], centres: Floats, spreads: Floats
) -> Iterator[tuple[str, tuple[str, ...], Floats, Floats]]:
    """Yield each moment and its gradient, which is its covariance with each statistic."""
    (a, b), (means, bordered) = cells.pairs, cells.bordered
    sigma, precision = bordered[cells.which], np.linalg.inv(cells.covariances)[cells.which]
    for i, name in enumerate(names):
        gradient = cells.model_matrix * (
            sigma[:, i + 1, a] * means[:, b] + sigma[:, i + 1, b] * means[:, a]
        )
        yield "mean", (name,), centres[i] + spreads[i] * cells.means[:, i], spreads[i] * gradient
    for i, j in combinations_with_replacement(range(len(names)), 2):
        first, second, scale = sigma[:, i + 1], sigma[:, j + 1], spreads[i] * spreads[j]
        gradient = cells.model_matrix * (first[:, a] * second[:, b] + first[:, b] * second[:, a])
        about = (names[i],) if i == j else (names[i], names[j])
        yield (
            "variance" if i == j else "covariance",
            about,
            scale * first[:, j + 1],
            scale * gradient,
        )
    for i, j in combinations(range(len(names)), 2):
        if (of_pair := (a == i + 1) & (b == j + 1)).any():
            root = np.sqrt(precision[:, i, i] * precision[:, j, j])
            partial = -precision[:, i, j] / root
            diagonal = sum(
                np.outer(partial / precision[:, k, k], (a == k + 1) & (b == k + 1)) for k in (i, j)
            )
            gradient = cells.model_matrix * (np.outer(1 / root, of_pair) + diagonal)
            yield "partial correlation", (names[i], names[j]), partial, gradient
