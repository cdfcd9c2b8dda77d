"""The models that a set of terms stands for in one block, and what each is worth."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from itertools import combinations

from scipy.special import chdtrc, chdtri

from chaingraph.data.dataset import Data
from chaingraph.errors import DataError, NoDesignTestError, PerfectFitError, TooLargeError
from chaingraph.families.conditionals import Monomial, regression_on, unordered
from chaingraph.families.protocol import Component
from chaingraph.families.registry import family_of
from chaingraph.families.regression import Columns, ScoreTests
from chaingraph.families.workspace import Workspace
from chaingraph.fitting.scoring import Score, components_of, effort
from chaingraph.inference.comparison import p_value_of
from chaingraph.inference.step_tests import StepTest, step_tests
from chaingraph.notes import Note, caution
from chaingraph.numerics.solvers.ratios import RobustF, rao_scott
from chaingraph.search.collapsible import made_collapsible
from chaingraph.search.lattice import Lattice, Terms, monomial
from chaingraph.search.rules import Rules
from chaingraph.structure import graphs
from chaingraph.structure.chain import Step
from chaingraph.structure.collapse import hull_without
from chaingraph.structure.model import Model
from chaingraph.structure.names import Variables
from chaingraph.structure.regression import Regression
from chaingraph.structure.terms import generated

_SURELY = 5  # times its price, by the Wald test
_FEW_RESPONSES = 20  # whose whole model is quick to write out


@dataclass
class Candidates:
    block: Variables
    earlier: Variables
    workspace: Workspace  # of rows that are complete on both
    rules: Rules
    space: str
    margins: Sequence[Variables] = ()  # onto which every model must collapse
    cautious: bool = False  # charges more for a parameter as they come near the people in number
    perfect: set[Variables] = field(default_factory=set)
    passed_over: set[str] = field(default_factory=set)
    first_failure: Note | None = None
    extra_work: float = 0  # besides that of the scores
    values: dict[Terms, float] = field(default_factory=dict)
    _scores: dict[Component, Score] = field(default_factory=dict)
    _tests: dict[tuple[Terms, Terms], float] = field(default_factory=dict)
    _losses: dict[tuple[Terms, Terms], float] = field(default_factory=dict)
    _screens: dict[str, tuple[Terms, ScoreTests | None]] = field(default_factory=dict)
    _larger: tuple[Terms, Model] | None = None  # of the last test, since many tests share one

    @cached_property
    def lattice(self) -> Lattice:
        variables = self.block | self.earlier
        kept = frozenset(p for p in self.rules.kept if p & self.block and p <= variables)
        curved = self._continuous - self.block if self.is_regression else frozenset()
        return Lattice(
            self.block,
            variables,
            self._admits,
            kept,
            frozenset() if self.data.summarised else curved,
        )

    @cached_property
    def penalty(self) -> float:
        return self.rules.penalty(self.data.n, len(self.data.variables))

    @cached_property
    def data(self) -> Data:
        return self.workspace.data

    def score(self, components: Sequence[Component]) -> Score:
        """Return the sum of the scores of some components of one model."""
        if new := [component for component in components if component not in self._scores]:
            family = family_of(new[0])
            family.prepare(new, self.data)
            for component in new:
                loglik = family.loglik(component, self.workspace)
                self._scores[component] = Score(loglik, family.dimension(component, self.data))
        scores = [self._scores[component] for component in components]
        return Score(sum(s.loglik for s in scores), sum(s.dimension for s in scores))

    @property
    def work(self) -> float:
        """What the search has cost so far. See `effort`."""
        return effort(self._scores, self.data) + self.extra_work

    @cached_property
    def constants(self) -> list[str]:
        return [name for name, size in self.data.sizes.items() if size == 1]

    @cached_property
    def is_regression(self) -> bool:
        """Whether the block is one variable that an interaction model does not serve as well."""
        name = min(self.block)
        if len(self.block) > 1 or self.space != "hierarchical" or not self._regresses(name):
            return False
        if self.data.variables[name].ordinal and self.data.sizes[name] > 2:
            return True
        return bool(self._continuous) and not self.rules.heterogeneous

    def model(self, terms: Terms) -> Step:
        if self.is_regression:
            return self._regression(min(self.block), terms)
        return self.interaction(terms)

    def interaction(self, terms: Terms) -> Model:
        if self.space != "hierarchical":
            terms = frozenset(graphs.cliques(graphs.adjacency([*terms, self.earlier])))
        model_terms = generated(terms, self._continuous, self.rules.heterogeneous)
        return made_collapsible(
            Model.from_terms(model_terms, self.earlier, self._continuous), self.margins
        )

    def value(self, terms: Terms) -> float:
        """The information criterion, which is infinite for a model that is barred."""
        if terms not in self.values:
            self.values[terms] = self._value(terms)
            self.extra_work += 0.2
        return self.values[terms]

    def priced(self, score: Callable[[], Score]) -> float:
        """The criterion of a score. If there is none, the reason is kept for the user."""
        try:
            loglik, dimension = score()
        except PerfectFitError as error:
            self.perfect.add(error.variables)
        except TooLargeError:
            self.passed_over.add("too large")
        except DataError as error:
            self.passed_over.add("no maximum")
            self.first_failure = self.first_failure or caution("as written", text=str(error))
        else:
            if not self.cautious:
                return self.penalty * dimension - 2 * loglik
            if (residual_share := 1 - (dimension + 1) / self.data.n) > 0:
                return self.penalty * dimension / residual_share - 2 * loglik
        return math.inf

    def change(self, before: Terms, after: Terms) -> float:
        """How much worse one model is than another that it holds, or that holds it."""
        by_test = self.rules.criterion == "test"
        if not (by_test or self.rules.designed) or self.value(after) == math.inf:
            return self.value(after) - self.value(before)
        if not by_test:
            return self.change_under_design(before, after)
        p_value = max(self.p_value(*sorted([before, after], key=len)), 1e-300)
        evidence = math.log(p_value / self.rules.alpha)
        # Among p-values too small to tell apart, the better model comes first.
        tilt = 1e-6 * math.atan((self.value(after) - self.value(before)) / self.data.n)
        return (evidence if before < after else -evidence) + tilt

    def tests(self, smaller: Terms, larger: Terms, vcov: str | None = "model") -> list[StepTest]:
        vcov = self.rules.vcov if self.rules.designed else vcov
        return step_tests(*self._nested(smaller, larger), self.workspace, vcov)

    def _nested(self, smaller: Terms, larger: Terms) -> tuple[Step, Step]:
        """Return both models, if need be only in a margin that suffices for their test."""
        if self.is_regression or self.margins or len(self.block) <= _FEW_RESPONSES:
            return self.model(smaller), self.model(larger)
        if self._larger is None or self._larger[0] != larger:
            self._larger = larger, self.interaction(larger)
        whole = self._larger[1]
        margin = hull_without(whole, larger - smaller, self.data.zeros.scopes)
        within = frozenset(term for term in smaller if term <= margin)
        return self.interaction(within).within(margin), whole.within(margin)

    def p_value(self, smaller: Terms, larger: Terms) -> float:
        if self.rules.designed and (smaller, larger) not in self._tests:
            f = self._designed_test(smaller, larger)
            self._tests[smaller, larger] = f.p_value if f else 1.0
            self.extra_work += 5
        if (smaller, larger) not in self._tests:
            p_value, method, _ = p_value_of(self.tests(smaller, larger), seed=0, quick=True)
            self.extra_work += 5 if method in ("chi-squared", "F") else 100
            self._tests[smaller, larger] = 1.0 if p_value is None else p_value
        return self._tests[smaller, larger]

    def change_under_design(self, before: Terms, after: Terms) -> float:
        """Return the change in the criterion, with the gain divided by its mean design effect."""
        smaller, larger = sorted([before, after], key=len)
        if (smaller, larger) not in self._losses:
            gain = 0.0
            if f := self._designed_test(smaller, larger):
                gain = f.statistic * f.df
                # Very few clusters leave the design effect itself too unsure to divide by.
                if f.p_value > max(0.05, float(chdtrc(1, self.penalty))):
                    gain = min(gain, float(chdtri(f.df, f.p_value)))
            low, high = (
                self.score(components_of(self.model(terms), self.data))
                for terms in (smaller, larger)
            )
            self._losses[smaller, larger] = self.penalty * (high.dimension - low.dimension) - gain
            self.extra_work += 2
        return self._losses[smaller, larger] * (1 if before < after else -1)

    def _designed_test(self, smaller: Terms, larger: Terms) -> RobustF | None:
        try:
            tests = self.tests(smaller, larger)
            parts = [test.designed for test in tests if test.designed and test.df]
            return rao_scott(parts) if parts else None
        except NoDesignTestError as error:
            self.passed_over.add("no test")
            self.first_failure = self.first_failure or caution("as written", text=str(error))
            return None

    def screening_score(self, terms: Terms, term: Variables) -> float:
        """Estimate the gain from adding a term as a multiple of its price, without fitting it.

        It is infinite where a score test would be no guide, or no saving.
        """
        if not self._screened:
            return math.inf
        best = 0.0
        for name in term & self.block:
            if (tests := self.screen(name, terms)) is None:
                return math.inf
            trial = self._trial(tests, name, terms, term)
            tests.prepare(trial, partial(self._trials, tests, name, terms))
            try:
                test = tests.added(trial)
            except TooLargeError:
                return math.inf
            best = max(best, tests.as_ratio(test) / (self.penalty * max(test.df, 1)))
        return best

    def _trial(self, tests: ScoreTests, name: str, terms: Terms, term: Variables) -> Columns:
        new = [term] if self.lattice.below(term) <= terms else self.lattice.closure([term]) - terms
        return tests.columns(self._monomials(name, (added for added in new if name in added)))

    def _monomials(self, name: str, terms: Iterable[Variables]) -> Iterator[Monomial]:
        """Yield the predictors that these terms put in the regression of one response."""
        for term in terms:
            yield monomial(term - {name})
            numeric = (term - {name}) & self._continuous
            # A number whose variance differs between levels has a square in their log odds.
            if self.rules.heterogeneous and not self.is_regression and len(numeric) == 1:
                yield tuple(sorted([*monomial(term - {name}), *numeric]))

    def _trials(self, tests: ScoreTests, name: str, terms: Terms) -> list[Columns]:
        moves = self.lattice.additions(terms) | (self.lattice.squares - terms)
        return [self._trial(tests, name, terms, move) for move in moves if name in move]

    def is_surely_needed(self, terms: Terms, term: Variables) -> bool:
        """Whether dropping a term is plainly worse, where that is cheaper to see than to fit."""
        name = min(self.block)
        has_few_people = len(terms) > self.data.n / 20
        if has_few_people or not (self._screened and self.is_regression and self._is_single(term)):
            return False
        tests = self.screen(name, terms)
        factors = regression_on(name, [monomial(term - {name})], frozenset(), self.data).terms[0]
        return tests is not None and tests.wald(factors) > _SURELY * self.penalty

    def adds_one_parameter(self, terms: Terms, term: Variables) -> bool:
        return self.is_regression and self._is_single(term) and self.lattice.below(term) <= terms

    def _is_single(self, term: Variables) -> bool:
        return all(self.data.sizes.get(name, 2) == 2 for name in term)

    def screen(self, name: str, terms: Terms) -> ScoreTests | None:
        """Score tests in the regression of one response on all else."""
        its_terms = frozenset(term for term in terms if name in term)
        if name not in self._screens or self._screens[name][0] != its_terms:
            model = self._regression(name, its_terms)
            workspace = self.workspace if self.is_regression else self._nominal
            try:
                tests = ScoreTests(model, workspace) if self._regresses(name) else None
            except (DataError, TooLargeError):
                tests = None
            self._screens[name] = its_terms, tests
            self.extra_work += 2 * effort([model], workspace.data)
        return self._screens[name][1]

    def forget_screens(self) -> None:
        """Drop the score tests, which hold arrays as long as the data."""
        self._screens.clear()

    @cached_property
    def _screened(self) -> bool:
        """Whether score tests guide the search. They cannot see a change in a variance."""
        frees_variances = self.rules.heterogeneous and bool(self.block & self._continuous)
        plain = self.space == "hierarchical" and not (frees_variances or self.rules.by_moves)
        return plain and bool(self._continuous or len(self.earlier) > 5) and not self.margins

    @cached_property
    def _continuous(self) -> Variables:
        return frozenset(self.data.continuous)

    @cached_property
    def _nominal(self) -> Workspace:
        return self.workspace.seeing(unordered(self.data))

    def _regresses(self, name: str) -> bool:
        return name not in self.constants and not any(name in s for s in self.data.zeros.scopes)

    def _regression(self, name: str, terms: Terms) -> Regression:
        place = list(self.data.variables).index
        monomials = [tuple(sorted(names, key=place)) for names in self._monomials(name, terms)]
        monomials.sort(key=lambda names: list(map(place, names)))
        return regression_on(name, monomials, (self.block | self.earlier) - {name}, self.data)

    def _value(self, terms: Terms) -> float:
        model = self.model(terms)
        if self.space == "decomposable" and not self.interaction(terms).is_decomposable:
            return math.inf
        if self.margins and any(max(p) in model.adjacency[min(p)] for p in self.rules.forbidden):
            return math.inf
        value = self.priced(lambda: self.score(components_of(model, self.data)))
        if value < math.inf and self.block.isdisjoint(self._continuous):
            loglik, dimension = self.score(components_of(model, self.data))
            if loglik > -1e-6 > self._baseline:
                # With a parameter for every second person, a perfect fit says nothing.
                if dimension < self.data.n / 2:
                    self.perfect.add(frozenset(n for term in terms for n in monomial(term)))
                return math.inf
        return value

    @cached_property
    def _baseline(self) -> float:
        return self.score(components_of(self.model(self.lattice.least), self.data)).loglik

    def _admits(self, term: Variables) -> bool:
        if self.rules.forbidden:
            pairs = (frozenset(p) for p in combinations(term, 2) if self.block.intersection(p))
            if not self.rules.forbidden.isdisjoint(pairs):
                return False
        if not term.isdisjoint(self.constants):
            return False
        if len(term) <= 2 or self.space != "hierarchical":
            return len(term) <= 2
        if self.is_regression:
            return not self.data.summarised
        numeric = len(term & self._continuous)
        return numeric < 2 or (numeric == 2 and self.rules.heterogeneous)
