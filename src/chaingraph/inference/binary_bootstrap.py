"""The bootstrap of two binary regressions, in which many samples are fitted at once."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from chaingraph.families.regression import FittedRegression
from chaingraph.families.workspace import Workspace
from chaingraph.inference.batches import batch_sizes
from chaingraph.inference.simulation import Draws, Rng
from chaingraph.numerics.arrays import Floats
from chaingraph.numerics.solvers.cumulative import LINKS, Link
from chaingraph.numerics.solvers.newton import Expansion, maximise
from chaingraph.numerics.tables.table import Table
from chaingraph.structure.chain import Step
from chaingraph.structure.regression import Regression


@dataclass(frozen=True)
class BinaryRegressions:
    """One model matrix, for samples that differ only in each row's number of events."""

    model_matrix: Floats
    offsets: Floats
    people: Floats
    link: Link

    @classmethod
    def of(cls, model: Step, workspace: Workspace, rows: Table) -> "BinaryRegressions | None":
        """Return the model on these rows, or None unless it is a binary logit or probit."""
        if not (isinstance(model, Regression) and model.method == "ml"):
            return None
        fitted = FittedRegression.of(model, workspace)
        if len(fitted.response.variable.labels) != 2 or fitted.response.link not in LINKS:
            return None
        return cls(
            fitted.columns(rows)[:, : fitted.rank],
            fitted.problem.model_matrix.offsets(rows),
            rows.frequencies,
            LINKS[fitted.response.link],
        )

    def fit(self, events: Floats) -> tuple[Floats, Floats]:
        """Return each sample's supremum, or NaN if none was reached, and its chances of an event.

        The samples share no parameter, so the sum of their log likelihoods is maximised, and the
        Newton step is solved for sample by sample.
        """
        samples, width = len(events), self.model_matrix.shape[1]
        ridge = 1e-14 * self.people.sum() * np.eye(width)  # for samples that are separated
        # A row enters twice, with its events and with its non-events.
        counts, signs = np.stack([events, self.people - events]), np.reshape([1, -1], (2, 1, 1))

        def terms(values: Floats) -> tuple[Floats, Floats, Floats]:
            predictors = values.reshape(samples, width) @ self.model_matrix.T + self.offsets
            return self.link.of_event(signs * predictors)

        def expand(values: Floats) -> Expansion:
            log_p, hazards, curvatures = terms(values)
            scores = (counts * signs * hazards).sum(axis=0) @ self.model_matrix
            weights = (counts * curvatures).sum(axis=0)
            informations = (self.model_matrix.T * weights[:, None]) @ self.model_matrix
            steps = np.linalg.solve(informations + ridge, scores[:, :, None])
            return Expansion(np.vdot(counts, log_p), scores.ravel(), informations, steps.ravel())

        maximum = maximise(expand, np.zeros(samples * width))
        log_p = terms(maximum.values)[0]
        logliks = np.where(maximum.converged, (counts * log_p).sum(axis=(0, 2)), np.nan)
        return logliks, np.exp(log_p[0])


def binary_draws(
    smaller: BinaryRegressions, larger: BinaryRegressions, events: Floats, one_by_one: Draws
) -> Draws:
    """Return pairs of statistics: from the fit to the events, and from that sample's own fit.

    A pair whose fits did not converge is replaced by one drawn `one_by_one`.
    """
    people = smaller.people.astype(np.int64)

    def statistics(chances: Floats, rng: Rng) -> tuple[Floats, Floats]:
        drawn = rng.binomial(people, chances).astype(np.float64)
        (low, own_chances), (high, _) = smaller.fit(drawn), larger.fit(drawn)
        varies = drawn.any(axis=1) & (drawn < people).any(axis=1)
        return np.maximum(0, 2 * (high - low)) * varies, own_chances

    def draws(rng: Rng) -> Iterator[tuple[float, float]]:
        null_chances, replacements = smaller.fit(events[None])[1], one_by_one(rng)
        for count in batch_sizes(len(people)):
            first, own_chances = statistics(null_chances.repeat(count, axis=0), rng)
            for pair in zip(first.tolist(), statistics(own_chances, rng)[0].tolist(), strict=True):
                yield next(replacements) if np.isnan(sum(pair)) else pair

    return draws
