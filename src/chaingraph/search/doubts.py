"""What a search met that it could not weigh: perfect fits, constants, zeros, too few people."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np
from scipy.special import chdtrc

from chaingraph.notes import Note, caution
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
    def exact_relations(self) -> list[Note]:
        """Notes on the smallest sets among which a model would have fitted perfectly."""
        block = self.candidates.block
        return [
            caution("exact functions", names)
            if names <= block
            else caution("predicted perfectly", names & block, others=names - block)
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

    def warnings(self) -> list[Note]:
        candidates = self.candidates
        data, block = candidates.data, candidates.block
        notes = [caution("perfect fit", relation=relation) for relation in self.exact_relations]
        notes += [
            caution("constant in a step", [name], level=data.variables[name].labels[0], block=block)
            for name in candidates.constants
            if data.losses
        ]
        notes += [
            caution("cut from a number", [discrete], numeric=numeric)
            for discrete, numeric in self._cuts()
            if frozenset([discrete, numeric]) not in candidates.perfect
        ]
        if reasons := candidates.passed_over:
            notes.append(
                caution("passed over", block, reasons=reasons, first=candidates.first_failure)
            )
        return [*notes, *self._too_few_people()]

    def _too_few_people(self) -> Iterator[Note]:
        candidates, data = self.candidates, self.candidates.data
        if data.n < _ENOUGH_TO_SEARCH and len(data.variables) > 1:
            yield caution("too few to search", candidates.block, n=data.n)
        level = (
            candidates.rules.alpha
            if candidates.rules.tests
            else float(chdtrc(1, candidates.penalty))
        )
        by_chance = level * candidates.lattice.count(2)
        edges = sum(len(term) == 2 for term in self.chosen)
        has_few_people = len(data.variables) > data.n / 3 and edges > 2
        # A decomposable graph has few pairs open to it at a time.
        exposed = candidates.rules.criterion != "ebic" and (
            has_few_people or candidates.space != "decomposable"
        )
        if exposed and by_chance > 1.5 and (has_few_people or 2 < edges < 4 * by_chance):
            yield caution("edges by chance", candidates.block, expected=by_chance, kept=edges)

    @property
    def _exact(self) -> list[Variables]:
        perfect = self.candidates.perfect
        smallest = (a for a in perfect if not any(b < a for b in perfect))
        return sorted(smallest, key=lambda names: (len(names), sorted(names)))

    def _cuts(self) -> Iterator[tuple[str, str]]:
        """Yield each discrete variable and number whose ranges at its levels do not overlap."""
        data, block = self.candidates.data, self.candidates.block
        sizes = data.sizes
        pairs = [
            (discrete, numeric)
            for numeric in (data.continuous if len(data.table) >= _ENOUGH_TO_SUSPECT else ())
            for discrete, size in data.sizes.items()
            if size > 1 and block & {discrete, numeric}
        ]

        def ranges(rows: Table) -> list[Floats]:
            # An overlap among the first few settles the matter.
            by_pair = []
            first = rows.take(slice(200))
            for pair in pairs:
                ends = _ranges(first, sizes, *pair)
                by_pair.append(ends if _overlap(ends) else _ranges(rows, sizes, *pair))
            return by_pair

        all_ranges = (
            data.table.fold(ranges, lambda a, b: list(map(np.maximum, a, b))) if pairs else []
        )
        return (pair for pair, ends in zip(pairs, all_ranges, strict=True) if not _overlap(ends))


def _ranges(rows: Table, sizes: Mapping[str, int], discrete: str, numeric: str) -> Floats:
    """Return, for each level, minus the least value and the greatest value."""
    ends = np.full((2, sizes[discrete]), -np.inf)
    for end, sign in zip(ends, (-1, 1), strict=True):
        np.maximum.at(end, rows.columns[discrete], sign * rows.columns[numeric])
    return ends


def _overlap(ranges: Floats) -> bool:
    occupied = ranges[:, np.isfinite(ranges[0])]
    return bool((np.sort(-occupied[0])[1:] <= np.sort(occupied[1])[:-1]).any())
