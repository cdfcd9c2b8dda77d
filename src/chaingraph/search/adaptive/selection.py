"""The default search, from the data as they were read to edges, a fit and effects that hold."""

import heapq
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import compress, pairwise, permutations
from math import prod
from typing import Any

import numpy as np
import pandas as pd

from chaingraph.data.dataset import Data
from chaingraph.errors import listing
from chaingraph.families.base import Fit
from chaingraph.families.effects import EffectWalds, locations
from chaingraph.families.protocol import FitSettings
from chaingraph.families.regression import RegressionFit, SeveralRegressions
from chaingraph.families.workspace import Workspace
from chaingraph.fitting.chains import chain_fit
from chaingraph.fitting.complete import fit_resolved
from chaingraph.fitting.gaps import Gap, gaps_of, pairs_apart
from chaingraph.notes import Note, Severity, caution, inform
from chaingraph.numerics.tables.people import People
from chaingraph.numerics.tables.table import Location
from chaingraph.progress import tracked
from chaingraph.search.adaptive.adjusted import Adjusted
from chaingraph.search.adaptive.choices import choices_of
from chaingraph.search.adaptive.growth import Growth
from chaingraph.search.adaptive.pairs import Pair, tested_pairs
from chaingraph.search.adaptive.relations import Relation
from chaingraph.search.adaptive.roles import narrowed, retyped
from chaingraph.search.adaptive.sample import MOST_SAMPLED
from chaingraph.search.adaptive.stages import Setting, Stage, given_up, stages_of
from chaingraph.search.adaptive.steps import fit_of_block
from chaingraph.search.adaptive.terms import TermSet
from chaingraph.search.blocks import BlockSearch
from chaingraph.search.bootstrap import Resamples, repeated
from chaingraph.search.chosen import Selection
from chaingraph.search.lattice import Terms, term_text
from chaingraph.search.rules import Rules
from chaingraph.search.stepwise import RIVALS
from chaingraph.structure import graphs
from chaingraph.structure.chain import AnyModel, Chain
from chaingraph.structure.names import Variables

_MOST_TABLE_VARIABLES, _MOST_TABLE_CELLS = 6, 600
_MOST_REPEATED_WORK = 40
_ENOUGH_TO_SEARCH = 15  # people


@dataclass(frozen=True, kw_only=True)
class AdaptiveSelection(Selection):
    modelled: Workspace  # of the variables in use, typed as they are modelled, and completed
    stages: Sequence[Stage]
    set_aside: Sequence[Note]
    gaps: Sequence[Gap]  # where values cannot exist, and so were not imputed
    barred: Collection[tuple[str, str]]  # responses, each with a predictor that it cannot use

    @classmethod
    def run(
        cls,
        data: Data,
        asked: Rules,
        seed: int,
        known: Sequence[Relation] = (),
        settled: Mapping[str, Growth] | None = None,
    ) -> "AdaptiveSelection":
        """Search, without the variables that are `known` to be functions of others.

        When it must start again, the regressions that the change does not touch stay `settled`.
        """
        typed = retyped(data, asked)
        rules, set_aside = narrowed(typed, asked, known)
        typed = typed.keeping(rules.variables)
        apart, barred = frozenset[Variables](), set[tuple[str, str]]()
        gaps = gaps_of(typed) if rules.missing == "impute" else []
        if rules.missing == "impute":
            apart = frozenset(pair for pair in pairs_apart(typed) if not pair <= rules.given)
            barred = {(gap.other, gap.name) for gap in gaps}
            barred.update(side for pair in apart for side in permutations(pair, 2))
        completed, stages = stages_of(typed, rules, Setting(gaps, barred, settled or {}, seed))
        growths = {n: g for stage in reversed(stages) for n, g in stage.nodewise.growths.items()}
        if exact := _exact_relations(growths, list(stages[-1].nodewise.growths)):
            settled = _untouched(growths, {relation.name for relation in exact})
            return cls.run(data, asked, seed, [*known, *exact], settled)
        nominal = given_up(completed, growths)
        if nominal:  # the other regressions must do without their scores too
            families = {**asked.families, **dict.fromkeys(nominal, "nominal")}
            asked = replace(asked, families=families, disordered=asked.disordered | nominal)
            return cls.run(data, asked, seed, known, _untouched(growths, nominal))
        workspace, tabled = Workspace(data), _tabled(typed, rules)
        searches = [
            BlockSearch.run(upto - earlier, earlier, workspace.on(upto), rules)
            for earlier, upto in pairwise(rules.reached)
            if upto <= tabled
        ]
        nodewise = {name: stage.nodewise for stage in stages for name in stage.names}
        modelled = Workspace(
            completed, guesses={n: nodewise[n].regressand(n).guess for n in nodewise}
        )
        return cls(
            workspace,
            rules,
            searches,
            apart,
            modelled=modelled,
            stages=stages,
            set_aside=set_aside,
            gaps=gaps,
            barred=barred,
        )

    @cached_property
    def pairs(self) -> list[Pair]:
        """Every pair that the order allows and that some regression can test."""
        return self._pairs(None)

    @cached_property
    def edges(self) -> Terms:
        chosen = (pair.names for pair in self.pairs if pair.worth > 1)
        return self._obeying(chosen, self._tabled, _table_edges(self.searches))

    @cached_property
    def adjusted(self) -> dict[str, Adjusted]:
        """The source of each response's effects."""
        neighbours = graphs.adjacency(
            [*self.edges, *(frozenset([n]) for n in self.rules.variables)]
        )
        tables = {name: search for search in self.searches for name in search.block}
        adjusted = {}
        for names, nodewise, _ in self.stages:
            rows = self.modelled.on(nodewise.bank.data.variables)
            for name in filter(names.__contains__, self.modelled.data.variables):
                joined = [other for other in nodewise.predictors[name] if other in neighbours[name]]
                shown = TermSet.lines(joined)
                if search := tables.get(name):
                    terms = (term - {name} for term in search.outcome.terms if name in term)
                    shown = replace(shown, products=frozenset(t for t in terms if len(t) > 1))
                else:
                    shown |= nodewise.growths[name].terms.within(joined)
                adjusted[name] = Adjusted(name, shown, nodewise, rows)
        return adjusted

    def reported(self, name: str, present: bool) -> list[str]:
        """Return the variables whose pairs with a response are reported from its side."""
        return [
            other
            for other in self._reported.get(name, ())
            if (frozenset([name, other]) in self.edges) == present
        ]

    @cached_property
    def _reported(self) -> dict[str, list[str]]:
        reported: dict[str, list[str]] = {}
        for pair in self.pairs:
            reported.setdefault(pair.response, []).append(pair.variable)
        return reported

    @cached_property
    def fit(self) -> Fit[AnyModel]:
        rules, data = self.rules, self.modelled.data
        settings = FitSettings(vcov=rules.vcov, in_chain=rules.ordered)
        tables, adjusted = {search.block: search for search in self.searches}, self.adjusted

        def step_of(earlier: Variables, upto: Variables) -> Fit[Any]:
            block = [adjusted[name] for name in data.variables if name in upto - earlier]
            if search := tables.get(upto - earlier):
                step = fit_resolved(search.model, self.modelled, settings)
            else:
                regressions = [each.regression(each.shown) for each in block]
                lines = [edge for edge in self.edges if edge <= upto - earlier]
                dashed = lines if rules.dashed else None
                step = fit_of_block(regressions, dashed, earlier, self.modelled, settings)
            effects = _Effects([(each, self.reported(each.name, True)) for each in block])
            if isinstance(step, SeveralRegressions):
                step = replace(step, regressions=_with_effects(step.regressions, adjusted))
            return replace(step, adjusted=effects)

        blocks = tracked(pairwise(rules.reached), len(rules.blocks), "Blocks")
        steps = data.table.together(partial(step_of, *block) for block in blocks)
        fit = steps[0]
        if rules.ordered:
            models = [step.model for step in steps]
            model = Chain.from_steps(models, frozenset(data.continuous), frozenset(data.ordinal))
            fit = chain_fit(model, steps, data)
        path, rivals = self._moves()
        return self._annotated(
            fit,
            [*(search.path() for search in self.searches), *path],
            [*(search.rivals() for search in self.searches), *rivals],
        )

    @property
    def n(self) -> int:
        # A step leaves out those who lack its responses, whom the other steps still use.
        return self.modelled.data.n if self.modelled.data.imputations else self.fit.n

    @property
    def has_regressions(self) -> bool:
        return not self._tabled >= self.rules.variables

    @cached_property
    def locations(self) -> dict[str, Location]:
        return locations(self.modelled.data, self.rules.variables)

    @property
    def description(self) -> Note:
        tables = inform("search", criterion="bic", alpha=self.rules.alpha, spaces=self._spaces)
        if not self.has_regressions:
            return tables
        alpha = self.stages[-1].nodewise.level(sum(pair.is_clear for pair in self.pairs))
        return inform("by regressions", alpha=alpha, tables=tables if self.searches else None)

    @property
    def choices(self) -> list[Note]:
        notes = [note for note in self.set_aside if note.severity is Severity.INFORMATION]
        responses = [each for name, each in self.adjusted.items() if name not in self._tabled]
        notes += choices_of(responses, self.data, self.modelled.data, self.rules)
        return [*notes, *self.modelled.data.remarks[len(self.data.remarks) :]]

    @cached_property
    def warnings(self) -> list[Note]:
        notes = [note for note in self.set_aside if note.severity is not Severity.INFORMATION]
        masked = (
            f"{pair.variable} with {pair.response}"
            for pair in self.pairs
            if pair.names in self.edges and pair.tests[0].is_masked
        )
        if listed := list(masked):
            notes.append(caution("near copies", pairs=listed))
        people = {
            name: each.nodewise.regressand(name).data.n for name, each in self.adjusted.items()
        }
        if few := [n for n in people if people[n] < _ENOUGH_TO_SEARCH and n not in self._tabled]:
            notes.append(caution("too few to search", few, n=max(map(people.__getitem__, few))))
        return [*notes, *self._doubts]

    @property
    def unsettled(self) -> Terms:
        tested = {pair.names for pair in self.pairs}
        allowed = (
            frozenset([name, other])
            for earlier, upto in pairwise(self.rules.reached)
            for name in upto - earlier
            for other in upto - {name}
        )
        return super().unsettled.union(pair for pair in allowed if pair not in tested)

    def resampled_graphs(
        self, resamples: int, seed: int, jobs: int | None
    ) -> Iterable[Terms | None]:
        """Move each statistic by its influences, in one step. Quick tables are searched again."""
        tables: Iterable[Terms | None] = [frozenset()] * resamples
        searched = self._tabled if self.work else frozenset()
        if searched:
            steps = [(search.block, search.candidates.earlier) for search in self.searches]
            search = partial(_searched_again, steps, self.rules)
            tables = repeated(search, self.counted, resamples, seed, jobs, self.work)
        if searched >= self.rules.variables:
            return tables
        pairs = self._pairs(Resamples.of(self.data, seed, resamples))
        self.__dict__.setdefault("pairs", pairs)
        names = [pair.names for pair in pairs]
        found = np.reshape([pair.resampled > 1 for pair in pairs], (len(pairs), resamples)).T
        return (
            None if edges is None else self._obeying(compress(names, row), searched, edges)
            for row, edges in zip(found, tables, strict=True)
        )

    @cached_property
    def counted(self) -> Data:
        """The rows of the blocks that are tables. Very many are counted into their cells."""
        if self.data.table.in_memory and len(self.data.table) <= MOST_SAMPLED:
            return self.data
        data, table = self.data.keeping(self._tabled), self.data.table.select(self._tabled)
        is_complete = not any(map(data.missing, data.variables))
        cells = People.of(table.margin(table.columns) if is_complete else table.merged())
        return replace(data, table=cells, index=pd.RangeIndex(len(cells)))

    @cached_property
    def work(self) -> float:
        """What searching the tables again would cost, or 0 if that is too much to be done."""
        work = sum(search.candidates.work for search in self.searches)
        return work if work <= _MOST_REPEATED_WORK else 0.0

    @cached_property
    def _tabled(self) -> Variables:
        return frozenset[str]().union(*(s.block | s.candidates.earlier for s in self.searches))

    def _obeying(self, chosen: Iterable[Variables], tabled: Variables, of_tables: Terms) -> Terms:
        """Return the edges of the tables and the others chosen, as `keep` and `forbid` allow."""
        rest = frozenset(pair for pair in chosen if not pair <= tabled)
        return rest - self.rules.forbidden | self.rules.kept | of_tables

    def _pairs(self, resamples: Resamples | None) -> list[Pair]:
        return tested_pairs(self.stages, self.modelled.data, self.rules.kept, resamples)

    def _moves(self) -> tuple[list[pd.DataFrame], list[pd.DataFrame]]:
        """Return each block's edges, the clearest first, and the pairs nearest the price."""
        path, rivals, fixed = [], [], self.rules.kept | self.rules.forbidden
        for block in (block for block in self.rules.blocks if not self._tabled.issuperset(block)):
            label, members = listing(frozenset(block)), frozenset(block)
            worths = ((pair.worth, pair) for pair in self.pairs if pair.response in members)
            pairs = sorted(worths, key=lambda both: -both[0])
            chosen = (pair.names for _, pair in pairs if pair.names in self.edges)
            path += [(label, "add", term_text(names), np.nan, None) for names in chosen]
            free = (both for both in pairs if both[1].names not in fixed)
            for worth, pair in heapq.nsmallest(RIVALS, free, key=lambda both: abs(both[0] - 1)):
                text = term_text(pair.names)
                adds, drops = ("", text) if worth > 1 else (text, "")
                rivals.append((label, adds, drops, abs(worth - 1) * pair.tests[0].price, None))
        if not self.has_regressions:
            return [], []
        steps = pd.DataFrame(path, columns=["block", "action", "term", "bic", "model"])
        near = pd.DataFrame(rivals, columns=["block", "adds", "drops", "distance", "model"])
        return (
            [steps if path else steps.astype({"bic": float})],
            [near if rivals else near.astype({"distance": float})],
        )


@dataclass(frozen=True)
class _Effects:
    """The effects of a step's edges, which are found when they are first wanted."""

    sources: Sequence[tuple[Adjusted, Sequence[str]]]

    def __call__(self) -> EffectWalds:
        return self._found

    @cached_property
    def _found(self) -> EffectWalds:
        table = self.sources[0][0].workspace.data.table
        found = table.together(partial(source.effects, others) for source, others in self.sources)
        return [effects for each in found for effects in each]


def _with_effects(
    fits: Mapping[str, RegressionFit], sources: Mapping[str, Adjusted]
) -> dict[str, RegressionFit]:
    """Give each regression of a block its own effects that hold after the search."""
    return {
        name: replace(fit, adjusted=_Effects([(sources[name], sorted(fit.model.predictors))]))
        for name, fit in fits.items()
    }


def _tabled(data: Data, rules: Rules) -> Variables:
    """Return the variables of the first blocks, as far as they make a small and complete table."""
    tabled = frozenset[str]()
    for upto in rules.reached[1:] if data.design is None else ():
        if (
            not upto <= data.sizes.keys()
            or len(upto) > _MOST_TABLE_VARIABLES
            or prod(data.sizes[name] for name in upto) > _MOST_TABLE_CELLS
            or any(data.variables[name].ordinal and data.sizes[name] > 2 for name in upto)
            or (rules.missing == "impute" and any(map(data.missing, upto)))
            or not rules.products
            or (rules.dashed and len(upto - tabled - rules.given) > 1)
        ):
            break
        tabled = upto
    return tabled


def _table_edges(searches: Iterable[BlockSearch]) -> Terms:
    return frozenset(term for search in searches for term in search.outcome.terms if len(term) == 2)


def _searched_again(
    steps: Sequence[tuple[Variables, Variables]], rules: Rules, data: Data
) -> Terms:
    workspace = Workspace(data)
    return _table_edges(
        BlockSearch.run(b, earlier, workspace.on(b | earlier), rules) for b, earlier in steps
    )


def _untouched(growths: Mapping[str, Growth], changed: Collection[str]) -> dict[str, Growth]:
    return {n: g for n, g in growths.items() if not (n in changed or g.involves(changed))}


def _exact_relations(growths: Mapping[str, Growth], names: Sequence[str]) -> list[Relation]:
    """Return the responses that their regressions fit exactly. Of each such set, the last goes."""
    relations: list[Relation] = []
    for name in reversed(names):
        used = tuple(growths[name].terms.rungs)
        if growths[name].is_exact and not any(relation.name in used for relation in relations):
            relations.append(Relation(name, used))
    return relations
