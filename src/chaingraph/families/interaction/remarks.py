"""What the reader of an interaction model must be told."""

from collections.abc import Iterator, Sequence

from chaingraph.data.dataset import Data
from chaingraph.families.interaction.dimension import measure
from chaingraph.families.interaction.emptiness import emptiness_notes
from chaingraph.families.interaction.loglinear import Explicit
from chaingraph.families.interaction.normal import NormalFit
from chaingraph.families.interaction.solvers import PieceFit, dependent_columns, no_maximum
from chaingraph.notes import Note, caution, unsafe
from chaingraph.structure.model import Model


def has_estimates(fit: PieceFit) -> bool:
    return fit.converged and not _is_separated(fit)


def piece_remarks(model: Model, fits: Sequence[PieceFit], data: Data) -> list[Note]:
    return [*_failures(fits), *emptiness_notes(fits, data), *_aliased_slopes(model, fits, data)]


def _aliased_slopes(model: Model, fits: Sequence[PieceFit], data: Data) -> Iterator[Note]:
    for piece in (fit.piece for fit in fits if isinstance(fit, NormalFit)):
        if names := sorted(piece.continuous & model.given):
            observed_rank, generic_rank = (
                measure(piece, data, data.table.margin, given).rank
                for given in (model.given, frozenset())
            )
            if observed_rank < generic_rank:
                dependent = next(dependent_columns(names, data), None)
                if dependent:
                    yield caution("dependent slopes", piece.responses, columns=dependent)
                else:
                    yield caution("slopes without spread", piece.responses, columns=names)


def _is_separated(fit: PieceFit) -> bool:
    if isinstance(fit, Explicit):
        return bool(len(fit.estimate.cone) and fit.piece.continuous)
    return isinstance(fit, NormalFit) and fit.separated


def _failures(fits: Sequence[PieceFit]) -> Iterator[Note]:
    for fit in fits:
        if isinstance(fit, NormalFit) and fit.singular:
            reason = str(no_maximum(fit.piece.normals, fit.singular))
            yield unsafe("no maximum", fit.piece.normals, reason=reason)
        elif not fit.converged:
            yield unsafe("piece not converged", fit.piece.variables)
        elif _is_separated(fit):
            piece = fit.piece
            yield unsafe(
                "piece separated", piece.responses - piece.continuous, parents=piece.parents
            )
