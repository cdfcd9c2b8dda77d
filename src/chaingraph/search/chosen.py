"""What every finished search has, whichever way it went."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import pandas as pd

from chaingraph.data.dataset import Data
from chaingraph.families.base import Fit
from chaingraph.families.workspace import Workspace
from chaingraph.notes import Note, caution, inform
from chaingraph.search.blocks import BlockSearch
from chaingraph.search.lattice import Terms
from chaingraph.search.rules import Rules
from chaingraph.structure.chain import AnyModel


@dataclass(frozen=True)
class Selection(ABC):
    workspace: Workspace  # of the data as they were read
    rules: Rules
    searches: Sequence[BlockSearch]  # of the blocks that were searched by likelihood
    apart: Terms = frozenset()  # the pairs that are never observed together

    @property
    def data(self) -> Data:
        return self.workspace.data

    @cached_property
    @abstractmethod
    def edges(self) -> Terms: ...

    @cached_property
    @abstractmethod
    def fit(self) -> Fit[AnyModel]: ...

    @property
    @abstractmethod
    def description(self) -> Note:
        """Which models were searched, how, and by what criterion."""

    @property
    @abstractmethod
    def choices(self) -> list[Note]:
        """Notes on what the search chose, other than edges."""

    @cached_property
    @abstractmethod
    def warnings(self) -> list[Note]: ...

    @abstractmethod
    def resampled_graphs(
        self, resamples: int, seed: int, jobs: int | None
    ) -> Iterable[Terms | None]:
        """Return the edges that each resample gives, or None where the search cannot run."""

    @cached_property
    def work(self) -> float:
        """What repeating the search would cost. See `effort`."""
        return sum(search.candidates.work for search in self.searches)

    @property
    def has_regressions(self) -> bool:
        """Whether some edges were decided by a regression for each variable."""
        return False

    @property
    def unsettled(self) -> Terms:
        """Pairs that may lack an edge without the data having said that they are independent."""
        doubts = (search.doubts.unsettled for search in self.searches)
        return self.rules.forbidden.union(self.apart, *doubts)

    @property
    def _spaces(self) -> list[Note]:
        by_space: dict[str, list[BlockSearch]] = {}
        for search in self.searches:
            by_space.setdefault(search.candidates.space, []).append(search)
        is_whole = sum(map(len, self.rules.blocks)) == sum(len(s.block) for s in self.searches)
        return [
            inform(
                "space",
                ()
                if is_whole and len(by_space) == 1
                else frozenset[str]().union(*(s.block for s in searches)),
                space=space,
                ways=list(dict.fromkeys(search.outcome.how for search in searches)),
            )
            for space, searches in by_space.items()
        ]

    @property
    def _doubts(self) -> list[Note]:
        pairs = [" with ".join(pair) for pair in sorted(map(sorted, self.apart))]
        notes = [caution("never together", pairs=pairs)] if pairs else []
        return notes + [warning for search in self.searches for warning in search.doubts.warnings()]

    @property
    def n(self) -> int:
        """The number of people who are in any step."""
        return self.fit.n

    def _annotated(
        self, fit: Fit[Any], paths: Sequence[pd.DataFrame], rivals: Sequence[pd.DataFrame]
    ) -> Fit[AnyModel]:
        choices = (note for note in self.choices if note not in fit.data_remarks)
        remarks = [inform("chosen", how=self.description), *choices]
        if self.rules.left_out:
            remarks.append(inform("not in the order", self.rules.left_out))
        return replace(
            fit,
            path=pd.concat(paths, ignore_index=True),
            rivals=pd.concat(rivals, ignore_index=True),
            data_remarks=[*self.warnings, *remarks, *fit.data_remarks],
        )
