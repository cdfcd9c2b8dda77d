"""Choosing the way to fit a piece, and explaining a piece that has no maximum."""

from collections.abc import Iterator, Sequence
from math import inf

import numpy as np

from chaingraph.data.dataset import Data
from chaingraph.errors import DataError, PerfectFitError, counted, listing
from chaingraph.families.effects import cell_names
from chaingraph.families.interaction.loglinear import TableFit, fit_table, table_loglik
from chaingraph.families.interaction.mixed import fit_mixed
from chaingraph.families.interaction.normal import LinesLayout, NormalFit, fit_lines
from chaingraph.families.interaction.sparse import fit_sparse
from chaingraph.families.workspace import Workspace
from chaingraph.numerics.basis import Basis
from chaingraph.structure.model import Model
from chaingraph.structure.pieces import Piece, pieces

PieceFit = TableFit | NormalFit


def pieces_for(model: Model, data: Data) -> tuple[Piece, ...]:
    return pieces(model, data.zeros.scopes)


def fit_piece(piece: Piece, workspace: Workspace) -> PieceFit:
    """Return the workspace's fit of a piece, whose likelihood may have no bound."""
    data = workspace.data
    return workspace.once((piece, data.zeros), lambda: _solved(piece, workspace))


def _solved(piece: Piece, workspace: Workspace) -> PieceFit:
    data = workspace.data
    if not piece.normals:
        return fit_table(piece, data)
    layout = LinesLayout.of(piece)
    if layout:
        return check_not_collinear(fit_lines(piece, layout, data), data)
    return fit_sparse(piece, data) or check_not_collinear(fit_mixed(piece, workspace), data)


def check_not_collinear(fit: NormalFit, data: Data) -> NormalFit:
    """Return the fit, unless it has no maximum because some columns determine others."""
    if fit.singular:
        _check_columns(fit.piece, data)
    return fit


def bounded(fit: PieceFit) -> PieceFit:
    """Return the fit, or raise if its likelihood has no upper bound."""
    if isinstance(fit, NormalFit) and fit.loglik == inf:
        raise no_maximum(fit.piece.normals, fit.singular)
    return fit


def piece_loglik(piece: Piece, workspace: Workspace) -> float:
    """Return the supremum. A search asks for very many, so only the number is remembered."""
    data = workspace.data

    def supremum() -> float:
        if (known := workspace.recall((piece, data.zeros))) is not None:
            return bounded(known).loglik
        if not piece.normals:
            return table_loglik(piece, data)
        _check_cells(piece, data)
        return bounded(_solved(piece, workspace)).loglik

    return workspace.once(("loglik", piece, data.zeros), supremum)


def no_maximum(names: Sequence[str], singular: Sequence[str]) -> DataError:
    what = f"variance of {names[0]} is 0"
    if len(names) > 1:
        what = f"covariance of {listing(names)} is singular"
    if not any(singular):
        return DataError(
            f"The likelihood has no maximum: the fitted {what}, for too few people differ to "
            "estimate so many terms.",
            "Use a smaller model.",
        )
    cells = "; ".join(singular[:6])
    if len(singular) > 6:
        cells += f"; and {counted(len(singular) - 6, 'more cell')}"
    return DataError(
        f"The likelihood has no maximum: the {what} where {cells}, for too few people there "
        "differ.",
        "Merge levels, or use equal variances.",
    )


def dependent_columns(names: Sequence[str], data: Data) -> Iterator[frozenset[str]]:
    """Yield sets of continuous columns that are exactly dependent, unless for lack of people."""
    table = data.table.condensed(names)
    values = table.matrix(names)
    basis = Basis.of(np.column_stack([np.ones(len(values)), values - values[0]]), table.frequencies)
    for columns in basis.dependencies if basis.rank < data.n else ():
        yield frozenset(names[column - 1] for column in columns if column)


def _check_cells(piece: Piece, data: Data) -> None:
    """Raise at once if a cell has too few people for its own variance, to spare the iterations."""
    for term in sorted(piece.terms, key=lambda term: term.key):
        names = [name for name in piece.normals if name in term.continuous]
        if names and term.discrete and len(term.continuous) == 2:
            cells = data.unweighted.margin(term.discrete)
            if (few := cells.frequencies <= len(names)).any():
                tiny = cell_names(cells.take(few), sorted(term.discrete), data.variables)
                raise no_maximum(names, tiny)


def _check_columns(piece: Piece, data: Data) -> None:
    for dependent in dependent_columns(
        [*sorted(piece.continuous & piece.parents), *piece.normals], data
    ):
        if dependent & piece.responses:
            cause = f"{listing(dependent)} are exact functions of one another"
            cause = f"{listing(dependent)} is constant" if len(dependent) == 1 else cause
            remedy = "Leave it out." if len(dependent) == 1 else "Leave one of them out."
            raise PerfectFitError(f"{cause}, so the likelihood has no maximum.", remedy, dependent)
