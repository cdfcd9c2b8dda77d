"""What the other imputed copies add to a least squares problem on the first.

They differ from it only in the people who were imputed, and for those only in a few columns. So
the pooled problem is found exactly from those changes, at a fraction of the cost of all the rows.
"""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from chaingraph.data.dataset import Data
from chaingraph.numerics.arrays import Bools, Floats, gram
from chaingraph.numerics.solvers.summed import Blockwise
from chaingraph.numerics.tables.people import People
from chaingraph.numerics.tables.table import Table
from chaingraph.search.adaptive.bank import Bank
from chaingraph.search.adaptive.blocks import PLACE, Block, sampling_of
from chaingraph.search.adaptive.terms import Segment, names_in
from chaingraph.search.adaptive.variances import LeastSquares
from chaingraph.search.adaptive.working import Linearised
from chaingraph.structure.names import Variables


class Copies(NamedTuple):
    """Some of the people who were imputed."""

    first: Block
    every: Block  # the same people, copy by copy
    filled: Variables  # the variables in which the copies may differ


def copies_of(name: str, own: Data, kept: Bools | None, bank: Bank) -> Blockwise[Copies] | None:
    """Return those imputed people who were `kept` for a response, or None if there are none."""
    imputations, rows, sampling = bank.sample.whole.imputations, bank.rows, sampling_of(own)
    if not (imputations and (copied := bank.copied)):
        return None
    people, uneven = divmod(len(copied.table), imputations.count)
    assert not uneven, "every copy must hold the same people"
    start = len(rows.table) - people  # they come last in the first copy
    places = np.arange(people) if kept is None else np.flatnonzero(kept[start:])
    filled = frozenset(imputations.filled) - ({name} - imputations.trusted)

    def made(some: Table) -> Copies:
        among, counts = some.columns[PLACE], some.frequencies
        every = (people * np.arange(imputations.count)[:, None] + among).ravel()
        first, others = (
            Table({name: source.table.columns[name].take(where), PLACE: where}, frequencies)
            for source, where, frequencies in (
                (rows, start + among, counts),
                (copied, every, np.tile(counts, imputations.count)),
            )
        )
        block = partial(Block, name, bank.codings, sampling)
        return Copies(block(rows, first), block(copied, others), filled)

    listed = People({PLACE: places}, rows.table.frequencies[start + places])
    return Blockwise(listed, made) if len(places) else None


class Changes(NamedTuple):
    """The weighted least squares problem of the imputed people, in every copy.

    Apart from `first` and `varying`, each array has the copies on its first axis. If the weights
    and residuals are the same in all copies, they are held once, and that axis has length 1.
    """

    first: Floats  # the columns in the first copy, not weighted
    changes: Floats  # from those in each later copy, in the columns that vary
    varying: Floats  # a row for each of these, which marks its place among them all
    root: Floats
    residuals: Floats
    target: Floats

    @classmethod
    def of(cls, part: Linearised, segments: Sequence[Segment], copies: Copies) -> "Changes":
        first, every, filled = copies
        channel = part.channel_of(first if filled.isdisjoint(part.variables) else every)
        people, codings = len(first.table), first.codings
        varies = [not filled.isdisjoint(names_in(each)) for each in segments]
        widths = list(map(codings.width, segments))
        places = 1 + np.flatnonzero(np.repeat(np.array(varies, bool), widths))
        columns = every.matrix((s for s, v in zip(segments, varies, strict=True) if v), False)

        def by_copy(values: Floats) -> Floats:
            return values.reshape(len(values), values.shape[1] // people, people).swapaxes(0, 1)

        return cls(
            first.matrix(segments),
            by_copy(columns)[1:] - columns[:, :people],
            np.eye(1 + sum(widths))[places],
            *map(by_copy, (channel.root[None], channel.residuals, channel.target)),
        )

    def cross_products(self) -> tuple[Floats, Floats, float]:
        """Return how far the mean cross-products over the copies exceed those of the first."""
        first, changes, varying, root, _, target = self
        (later, width, people), count = changes.shape, len(changes) + 1
        scaled = changes * root[-later:]
        mixed = varying.T @ (np.einsum("ijk,ik->jk", scaled, root[-later:, 0]) @ first.T)
        flat = scaled.swapaxes(0, 1).reshape(width, later * people)
        scatter = mixed + mixed.T + varying.T @ (flat @ flat.T) @ varying
        if len(root) > 1:
            gained = (root[1:, 0] ** 2 - root[0] ** 2).sum(axis=0)
            moved = np.flatnonzero(gained)
            scatter += gram(first.take(moved, axis=1).T, gained[moved])
        across, squares = self._excess(root * target), np.vecdot(target, target).sum(axis=1)
        return scatter / count, across.sum(axis=0) / count, squares.mean() - squares[0]

    def scores(self, fit: LeastSquares) -> Floats:
        """Return how far each column's total score in each later copy exceeds that in the first."""
        errors = self.residuals
        if not fit.is_discrete:
            coefficients, width = fit.coefficients, fit.coefficients.shape[1]
            errors = self.target - self.root * (coefficients @ self.first[:width])
            moved = coefficients @ self.varying[:, :width].T @ self.changes
            errors = errors - self.root * np.concatenate([0 * moved[:1], moved])
        return self._excess(self.root * errors)

    def _excess(self, factors: Floats) -> Floats:
        """Return how far the totals of the columns times some factors exceed the first copy's."""
        later = factors[-len(self.changes) :]
        excess = later @ self.changes.mT @ self.varying
        return np.asarray(
            excess + (later - factors[0]) @ self.first.T if len(factors) > 1 else excess
        )
