"""What a search met that it could not weigh: perfect fits, constants, zeros, too few people."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np
from scipy.special import chdtrc

from chaingraph.errors import counted, listing
from chaingraph.numerics.arrays import Floats
from chaingraph.numerics.tables.table import Table
from chaingraph.search.candidates import Candidates
from chaingraph.search.lattice import Terms
from chaingraph.structure.names import Variables

_ENOUGH_TO_SEARCH = 15  # people
_ENOUGH_TO_SUSPECT = 30  # rows; with fewer, groups may fail to overlap by chance


@dataclass(frozen=True)
class Doubts:
    candidates: Candidates
    chosen: Terms

    @property
    def exact_relations(self) -> list[str]:
        """Sentences on the smallest sets among which a model would have fitted perfectly."""
        block = self.candidates.block
        return [
            f"{listing(names)} are exact functions of one another."
            if names <= block
            else f"{listing(names & block)} can be predicted perfectly from "
            f"{listing(names - block)}."
            for names in self._exact[:3]
        ]

    @property
    def ties(self) -> list[Variables]:
        scopes = self.candidates.data.zeros.scopes
        return [scope for scope in scopes if scope & self.candidates.block and len(scope) > 1]

    @property
    def unsettled(self) -> Terms:
        """Pairs that may lack an edge without the data having said that they are independent."""
        block, names = self.candidates.block, self.candidates.data.variables
        doubtful = set(self.candidates.constants).union(*self._exact)
        pairs = {frozenset([u, v]) for u in doubtful for v in names}
        pairs.update(frozenset([u, v]) for tie in self.ties for u in tie for v in tie)
        if self.candidates.passed_over:
            barred = (terms for terms, value in self.candidates.values.items() if value == math.inf)
            steps = (terms - self.chosen for terms in barred if terms > self.chosen)
            pairs.update(term for step in steps if len(step) == 1 for term in step)
        return frozenset(pair for pair in pairs if len(pair) == 2 and pair & block)

    def warnings(self) -> list[str]:
        data, block = self.candidates.data, self.candidates.block
        found = [
            f"{relation} Either one was made from the others, and should "
            "be left out, or the dependence is too strong for these data to measure. A perfect fit "
            "is never selected, so the model shown omits it and may credit other variables instead."
            for relation in self.exact_relations
        ]
        found += [
            f"{name} is {data.variables[name].labels[0]} in all the rows used for "
            f"{listing(block)}, so they say nothing about it."
            for name in self.candidates.constants
            if data.losses
        ]
        found += [
            f"The levels of {discrete} are intervals of {numeric}, so it may have been cut from "
            "it. If so, leave one of them out."
            for discrete, numeric in self._cuts()
            if frozenset([discrete, numeric]) not in self.candidates.perfect
        ]
        if self.candidates.passed_over:
            reasons = listing(self.candidates.passed_over, last="or")
            found.append(
                f"Some models for {listing(block)} {reasons}, and were passed over. "
                f"{self.candidates.first_failure}".strip()
            )
        return [*found, *self._too_few_people()]

    def _too_few_people(self) -> Iterator[str]:
        own, data = self.candidates, self.candidates.data
        if data.n < _ENOUGH_TO_SEARCH and len(data.variables) > 1:
            yield (
                f"With only {counted(data.n, 'person', 'people')} for {listing(own.block, 4)}, "
                "an edge may well be chance, and an absent one says little."
            )
        level = own.rules.alpha if own.rules.tests else float(chdtrc(1, own.penalty))
        by_chance, edges = level * own.lattice.count(2), sum(len(t) == 2 for t in self.chosen)
        crowded = len(data.variables) > data.n / 3 and edges > 2
        # A decomposable graph has few pairs open to it at a time.
        exposed = own.rules.criterion != "ebic" and (crowded or own.space != "decomposable")
        if exposed and by_chance > 1.5 and (crowded or 2 < edges < 4 * by_chance):
            yield (
                f"Among so many pairs for {listing(own.block, 4)}, chance alone would give about "
                f"{counted(by_chance, 'edge')} or more, and the search kept {edges:,}. Use "
                "criterion='ebic'."
            )

    @property
    def _exact(self) -> list[Variables]:
        perfect = self.candidates.perfect
        smallest = (a for a in perfect if not any(b < a for b in perfect))
        return sorted(smallest, key=lambda names: (len(names), sorted(names)))

    def _cuts(self) -> Iterator[tuple[str, str]]:
        data, block = self.candidates.data, self.candidates.block
        pairs = [
            (discrete, numeric)
            for numeric in (data.continuous if len(data.table) >= _ENOUGH_TO_SUSPECT else ())
            for discrete, size in data.sizes.items()
            if size > 1 and block & {discrete, numeric}
        ]

        def ranges(rows: Table) -> list[Floats]:
            # An overlap among the first few settles the matter.
            found = []
            first = rows.take(slice(200))
            for pair in pairs:
                own = _ranges(first, sizes, *pair)
                found.append(own if _overlap(own) else _ranges(rows, sizes, *pair))
            return found

        sizes = data.sizes
        found = data.table.fold(ranges, lambda a, b: list(map(np.maximum, a, b))) if pairs else []
        return (pair for pair, own in zip(pairs, found, strict=True) if not _overlap(own))


def _ranges(rows: Table, sizes: Mapping[str, int], discrete: str, numeric: str) -> Floats:
    """At each level, minus the least value and the greatest."""
    ends = np.full((2, sizes[discrete]), -np.inf)
    for end, sign in zip(ends, (-1, 1), strict=True):
        np.maximum.at(end, rows.columns[discrete], sign * rows.columns[numeric])
    return ends


def _overlap(ranges: Floats) -> bool:
    seen = ranges[:, np.isfinite(ranges[0])]
    return bool((np.sort(-seen[0])[1:] <= np.sort(seen[1])[:-1]).any())
