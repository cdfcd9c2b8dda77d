"""One set of rows, with the columns and the fits that have been worked out from them."""

from collections.abc import Callable, Collection, Hashable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, TypeVar

from chaingraph.data.dataset import Data
from chaingraph.notes import inform
from chaingraph.numerics.arrays import Floats
from chaingraph.numerics.tables.table import Table
from chaingraph.structure.names import Variables

Known = TypeVar("Known")
_UNKNOWN = object()


@dataclass(frozen=True)
class Workspace:
    """Search, tests, checks and the final fit share one, so that nothing is fitted twice.

    Workspaces that come from one another share their memory wherever they have the same rows.
    """

    data: Data
    # For some responses, what may give a start for their regressions. See `FittedRegression`.
    guesses: Mapping[str, Callable[..., Floats | None]] = field(default_factory=dict, kw_only=True)
    _memory: dict[Hashable, Any] = field(default_factory=dict)
    _thinned_by: Variables = frozenset()  # the variables whose missing values have removed rows
    # Estimates from which a solver may start. They need not be of these rows, so EM can share them.
    starts: dict[Hashable, Any] = field(default_factory=dict)
    # Whether a solver may stop just short of the maximum: its fit only guides, or will be repeated.
    is_rough: bool = field(default=False, kw_only=True)

    def on(self, names: Collection[str]) -> "Workspace":
        """Return the workspace of these variables, on the rows that have them all."""
        table = self.data.table.select(names)
        if not (lacking := frozenset(n for n in names if table.profile(n).missing)):
            data = replace(self.data, table=self._remembering).complete(names)
        else:
            data = self.data.complete(names)
            data = replace(data, table=data.table.remembering())
        return replace(self, data=data, _thinned_by=self._thinned_by | lacking)

    def of_responses(self, names: Collection[str]) -> "Workspace":
        """Return the rows that have one of these responses as observed, copied only if need be."""
        data, key = self.data, self._thinned_by
        if data.imputations is None:
            return self
        if (observed := data.observed(names)) is not None:
            data, key = data.taking(observed), key.union(names)
            loss = inform("response not observed", names, lost=self.data.n - data.n, n=self.data.n)
            data = replace(data, losses=(*data.losses, loss))
        assert data.imputations
        filled = data.imputations.filled
        if not any(filled[name].any() for name in filled.keys() & data.variables.keys()):
            # The copies agree on these variables, so one will do. No variable has the name "".
            data, key = replace(data.first_copy(), imputations=None), key | {""}
        if data is self.data:
            return self
        data = replace(data, table=data.table.remembering()).complete(data.variables)
        return replace(self, data=data, _thinned_by=key)

    def seeing(self, data: Data) -> "Workspace":
        """Return the workspace of the same people, tabulated or with other orders of levels."""
        return replace(self, data=data)

    def once(self, key: Hashable, work: Callable[[], Known]) -> Known:
        """Return what the work gives, which is done only the first time that a key is asked for."""
        place = self._thinned_by, key
        known: Known = self._memory.get(place, _UNKNOWN)
        if known is _UNKNOWN:
            known = self._memory[place] = work()
        return known

    def recall(self, key: Hashable) -> Any:
        """Return what is known under a key, or None."""
        return self._memory.get((self._thinned_by, key))

    @cached_property
    def _remembering(self) -> Table:
        return self.data.table.remembering()
