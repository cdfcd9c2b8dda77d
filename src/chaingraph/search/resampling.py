"""`stability`: how often the search finds each edge when people are drawn again."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any, Unpack

import pandas as pd

from chaingraph.data.reading import Source, as_data
from chaingraph.errors import DataError, ModelError, checked_seed
from chaingraph.notes import Note
from chaingraph.progress import shown
from chaingraph.results import Result
from chaingraph.search.chosen import Selection
from chaingraph.search.lattice import Terms
from chaingraph.search.rules import SearchOptions
from chaingraph.search.selection import selected
from chaingraph.structure.names import Variables

RESAMPLES = 100


@dataclass(frozen=True, repr=False)
class Stability(Result):
    """The graphs that the same search chose on resamples of the people, or of their clusters."""

    chosen: Terms
    graphs: Mapping[Terms, int]
    names: tuple[str, ...]  # in the order of the blocks
    seed: int
    failed: int  # resamples on which the search could not run
    remarks: Sequence[Note] = ()  # on how the data were read

    @property
    def resamples(self) -> int:
        return sum(self.graphs.values())

    @property
    def distinct(self) -> int:
        """The number of different graphs."""
        return len(self.graphs)

    @property
    def agreement(self) -> float:
        """The share of resamples that gave exactly the chosen graph."""
        return self.graphs.get(self.chosen, 0) / self.resamples

    @property
    def edges(self) -> pd.DataFrame:
        """Each edge that was ever found: whether it is `chosen`, and its `share` of resamples."""
        place = {name: index for index, name in enumerate(self.names)}
        counts = Counter(dict.fromkeys(self.chosen, 0))
        for graph, times in self.graphs.items():
            counts.update(dict.fromkeys(graph, times))
        rows = [
            (*sorted(edge, key=place.__getitem__), edge in self.chosen, count / self.resamples)
            for edge, count in counts.items()
        ]
        frame = pd.DataFrame(rows, columns=["x", "y", "chosen", "share"])
        return frame.sort_values(
            ["share", "x", "y"], ascending=[False, True, True], ignore_index=True
        )

    def share(self, edge: Variables) -> float:
        """Return the share of the resamples that had an edge.

        Args:
            edge: The names of its two variables, as a frozenset.

        Examples:
            >>> import chaingraph as cg
            >>> found = cg.stability(cg.example("nhefs"), order="quit < gain", resamples=10)
            >>> found.share(frozenset(["quit", "gain"]))
            1.0
        """
        return sum(times for graph, times in self.graphs.items() if edge in graph) / self.resamples

    def to_dict(self) -> dict[str, Any]:
        return self._plain("resamples", "failed", "seed", "distinct", "agreement", "edges")


@shown("Measuring stability")
def stability(
    data: Source,
    *,
    resamples: int = RESAMPLES,
    seed: int | None = None,
    jobs: int | None = None,
    **options: Unpack[SearchOptions],
) -> Stability:
    """Repeat `select` on people drawn with replacement, and count how often each edge is found.

    Args:
        data: `Data`, a path or a dataframe.
        resamples: The number of times that the people are drawn.
        seed: Fixes the resamples and any imputations. By default it is 0.
        jobs: The number of cores, by default all that help. It does not change the result.
        **options: The options of `select`, such as `order`. `vcov` is among them, but does not
            change the graphs that are chosen.

    Returns:
        A `Stability`, whose `edges` give each edge's share of the resamples.

    Examples:
        >>> import chaingraph as cg
        >>> data = cg.example("admissions")
        >>> result = cg.stability(data, order="gender < department < admission", resamples=5)
        >>> result.share(frozenset({"gender", "department"}))
        1.0
    """
    check_resampling(0 if resamples is None else resamples, jobs, fewest=1)
    seed, data = checked_seed(seed), as_data(data, with_design=True)
    return resampled(selected(data, options, seed, in_memory=True), resamples, seed, jobs)


def check_resampling(resamples: int | None, jobs: int | None, fewest: int) -> None:
    for option, value, least in (("resamples", resamples, fewest), ("jobs", jobs, 1)):
        if value is not None and (not isinstance(value, Integral) or value < least):
            raise ModelError(f"`{option}` is a whole number, {least} or more, not {value!r}.")


def resampled(selection: Selection, resamples: int, seed: int, jobs: int | None) -> Stability:
    rules = selection.rules
    selection.data.check_has_people("Resampling needs")
    graphs = Counter(selection.resampled_graphs(resamples, seed, jobs))
    failed = graphs.pop(None, 0)
    if not graphs:
        raise DataError("The search failed on every resample: too few people. Use fewer variables.")
    names = (*sorted(rules.given), *(name for block in rules.blocks for name in block))
    counts = {graph or frozenset(): times for graph, times in graphs.items()}
    return Stability(selection.edges, counts, names, seed, failed, selection.data.remarks_on(names))
