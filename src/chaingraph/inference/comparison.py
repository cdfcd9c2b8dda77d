"""`compare`: the likelihood ratio test of nested models."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from scipy.special import gammaincc

from chaingraph.data.dataset import Data
from chaingraph.data.reading import Source, as_data
from chaingraph.data.variable import Variable
from chaingraph.display.numbers import p_text, statistic
from chaingraph.display.progress import shown
from chaingraph.display.summary import Facts, Result, Section, Summary, notes_section, plain
from chaingraph.errors import ModelError, counted, listing
from chaingraph.families.goodness import chi_squared_tail
from chaingraph.families.variables import variable_facts
from chaingraph.fitting.incomplete.classes import Classes
from chaingraph.fitting.incomplete.em import EXACT
from chaingraph.fitting.incomplete.sample import Sample, check_links, scored_steps
from chaingraph.fitting.incomplete.scoring import EmScorer
from chaingraph.fitting.resolve import AnyModel, FitOptions, ModelLike, resolve
from chaingraph.inference.incomplete import EmTest
from chaingraph.inference.nesting import paired_steps
from chaingraph.inference.simulation import QUICK_DRAWS, least_exact, simulate
from chaingraph.inference.step_tests import StepTest, step_tests
from chaingraph.structure.names import Names, Variables

_SOURCES = {
    "exact": "with the smaller model's margins held fixed, which makes the test exact",
    "markov chain": "by a Markov chain that holds the smaller model's margins fixed",
    "bootstrap": "from the smaller model's fit",
    "em bootstrap": "from the smaller model's fit, with each person's holes kept",
}


@dataclass(frozen=True, repr=False)
class Comparison(Result):
    """A likelihood ratio test, run in `margin`. `method` says where `p_value` comes from."""

    smaller: AnyModel
    larger: AnyModel
    variables: Mapping[str, Variable]
    n: int
    statistic: float
    df: int
    p_value: float | None
    method: str
    margin: Variables
    pearson: float | None  # Σ (larger fit − smaller fit)² / smaller fit, for a single step
    notes: Sequence[str]
    freed: str = ""  # what the larger model has that its text cannot say

    @property
    def p_chi2(self) -> float | None:
        """The chi-squared tail, whether or not it can be trusted."""
        return chi_squared_tail(self.statistic, self.df)

    def summary(self) -> Summary:
        result = "0 df, so nothing can be tested"
        if self.p_value is not None:
            how = (
                "by simulation"
                if self.method in _SOURCES
                else f"from the {self.method} distribution"
            )
            result = f"{p_text(self.p_value)}, {how}"
        whole = self.margin == self.variables.keys()
        facts = {
            "Smaller": str(self.smaller),
            "Larger": f"{self.larger}{self.freed}",
            "People": self.n,
            "Tested in": "all the variables"
            if whole
            else (self.margin and f"the margin of {listing(self.margin, 40)}") or None,
            "Likelihood ratio": f"{statistic(self.statistic)} on {self.df:,} df",
            "Pearson": statistic(self.pearson),
            "Result": result,
        }
        sections = (
            Section("", Facts(facts)),
            Section(
                "Variables", variable_facts(self.variables, self.smaller.given | self.larger.given)
            ),
            *notes_section(self.notes),
        )
        return Summary("Comparison of nested models", *sections)

    def to_dict(self) -> dict[str, Any]:
        models = plain(smaller=str(self.smaller), larger=f"{self.larger}{self.freed}")
        test = self._plain("n", "statistic", "df", "p_value", "p_chi2", "method")
        return models | test | self._plain("margin", "pearson", "notes")


@shown("Comparing")
def compare(
    smaller: ModelLike,
    larger: ModelLike,
    data: Source,
    *,
    given: Names = (),
    variance: str | None = None,
    link: str | None = None,
    method: str | None = None,
    missing: str = "drop",
    latent: Mapping[str, int] | None = None,
    starts: int | None = None,
    seed: int | None = None,
) -> Comparison:
    """Test a model against a larger one, in the smallest margin that gives the same answer.

    Both are fitted to the same rows. The options are those of `fit`, and `seed` fixes the
    simulation that replaces chi-squared where counts are small.
    """
    if latent is None and starts is not None:
        raise ModelError("`starts` applies only with `latent`. Leave it out.")
    classes = Classes.of(latent, starts, seed)
    data = classes.added_to(as_data(data))
    low, high = resolve([smaller, larger], data, FitOptions(given, variance, link, method, missing))
    if missing == "em" or latent:
        return compare_by_em(low, high, data, missing, classes)
    pairs = paired_steps(low, high, data)
    differing = [pair for pair in pairs if pair[0] != pair[1]] or pairs[-1:]
    rows = [data.complete(pair[1].variables) for pair in differing]
    tests = [t for pair, own in zip(differing, rows, strict=True) for t in step_tests(*pair, own)]
    return concluded(low, high, tests, rows, data, classes.seed)


def compare_by_em(
    low: AnyModel,
    high: AnyModel,
    data: Data,
    missing: str,
    classes: Classes,
    plain_tail: bool = False,
) -> Comparison:
    """With `plain_tail` the p-value is that of chi-squared, whether or not it holds."""
    for model in (low, high):
        check_links(scored_steps(model), data)
        classes.check(model)
    if idle := classes.sizes.keys() - classes.without_idle(low)[1].sizes.keys():
        raise ModelError(
            f"In the smaller model {listing(idle)} adds nothing, so the likelihood ratio has no "
            "chi-squared distribution. Fit both, and compare their BIC."
        )
    smaller, larger = zip(*paired_steps(low, high, data), strict=True)
    sample = Sample.of(data, low.responses, larger[0].given, missing, classes)
    tests = EmTest(EmScorer(sample, EXACT), smaller, larger).tests()
    if plain_tail:
        tests = [StepTest.chi_squared(test.statistic, test.df, test.margin) for test in tests]
    found = concluded(low, high, tests, [sample.data], sample.data, classes.seed)
    if incomplete := sample.data.n - sample.people_with(larger[-1].variables):
        note = f"EM keeps the {counted(incomplete, 'person', 'people')} who lack some value."
        return replace(found, notes=[note, *found.notes])
    return found


def concluded(
    smaller: AnyModel,
    larger: AnyModel,
    tests: Sequence[StepTest],
    rows: Sequence[Data],
    data: Data,
    seed: int,
) -> Comparison:
    """The comparison that adds up these independent tests."""
    total = sum(test.statistic for test in tests)
    p_value, how, notes = p_value_of(tests, seed)
    names = smaller.variables | larger.variables
    return Comparison(
        smaller=smaller,
        larger=larger,
        variables={
            name: v for name, v in {**data.variables, **rows[0].variables}.items() if name in names
        },
        n=rows[0].n,
        statistic=total,
        df=sum(test.df for test in tests),
        p_value=p_value,
        method=how,
        margin=frozenset().union(*(test.margin for test in tests)),
        pearson=tests[0].pearson if len(tests) == 1 else None,
        notes=[*notes, *dict.fromkeys(note for own in rows for note in own.notes)],
    )


def p_value_of(
    tests: Sequence[StepTest], seed: int, quick: bool = False
) -> tuple[float | None, str, list[str]]:
    """Of the sum of independent tests, with the name of the method and notes on it."""
    total, tests = sum(test.statistic for test in tests), [test for test in tests if test.df]
    methods, df = {test.method for test in tests}, sum(test.df for test in tests)
    if methods <= {"chi-squared"}:
        return chi_squared_tail(total, df), "chi-squared", []
    if len(tests) == 1 and methods == {"F"}:
        return tests[0].p_value, "F", []
    if methods.isdisjoint(_SOURCES):
        mean, variance = sum(test.mean for test in tests), sum(test.variance for test in tests)
        note = (
            "Chi-squared cannot be trusted here. The p-value comes from a multiple of chi-squared "
            f"with the statistic's mean, {mean:.2f}, and its variance."
        )
        return (
            float(gammaincc(mean**2 / variance, total * mean / variance)),
            "scaled chi-squared",
            [note],
        )
    method = least_exact(methods)
    found = simulate(
        total, [test.draws for test in tests], method, seed, QUICK_DRAWS if quick else None
    )
    source = _SOURCES[method] if len(tests) == 1 else "of the sum over the parts that differ"
    notes = [
        f"Chi-squared cannot be trusted here. The p-value comes from {found.draws:,} draws "
        f"{source} (seed {seed})."
    ]
    return found.p_value, method, [*notes, *found.cautions]
