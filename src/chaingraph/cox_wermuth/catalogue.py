"""The families of Cox and Wermuth (1992), §2.5, §3.3 and §3.4, and how each treats an independence.

A hypothesis is a zero *parameter*, a *constraint* under which a direct and an induced term
cancel, or holds only under a *stronger* independence, apart from special coincidences.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import permutations
from typing import Any, NamedTuple

import numpy as np

from chaingraph.cox_wermuth.joint import fit_joint_binary
from chaingraph.data.dataset import Data
from chaingraph.errors import DataError, ModelError, listing
from chaingraph.families.protocol import FitSettings
from chaingraph.families.workspace import Workspace
from chaingraph.fitting.complete import fit_resolved
from chaingraph.inference.comparison import compare
from chaingraph.notes import Note, caution, inform
from chaingraph.numerics.solvers.ratios import chi_squared_tail
from chaingraph.structure.chain import Step
from chaingraph.structure.expressions import Expression
from chaingraph.structure.latent import LatentNormal
from chaingraph.structure.model import Model
from chaingraph.structure.names import Variables
from chaingraph.structure.regression import LINKS, Regression
from chaingraph.structure.terms import generated

_SHORT = {"logit": "logit", "probit": "probit", "identity": "linear"}


class Verdict(NamedTuple):
    statistic: float
    df: int
    p_value: float | None
    notes: Sequence[Note] = ()


class Maximised(NamedTuple):
    loglik: float
    n_params: int
    converged: bool
    notes: Sequence[Note]


class Rule(NamedTuple):
    standing: str
    test: Callable[[], Verdict] | None = None
    cautions: Sequence[Note] = ()


Hypothesis = tuple[Variables, bool]  # the pair, and whether the third variable is given


@dataclass(frozen=True)
class ModelFamily:
    name: str
    description: Note
    parts: Sequence[Callable[[], Maximised]]
    rules: dict[Hypothesis, Rule]  # those left out hold only under a stronger independence


@dataclass(frozen=True)
class Catalogue:
    """Every model has a linear term in each `fixed` variable."""

    data: Data
    names: Sequence[str]
    fixed: Sequence[str]
    seed: int

    def families(self) -> list[ModelFamily]:
        binary = [name for name in self.names if self.data.sizes.get(name) == 2]
        numeric = [name for name in self.names if name not in self.data.sizes]
        makers: dict[tuple[int, int], Callable[..., Iterator[ModelFamily]]] = {
            (1, 1): self._pair,
            (1, 2): self._one_binary,
            (2, 1): self._two_binary,
        }
        if len(binary + numeric) < len(self.names) or (len(binary), len(numeric)) not in makers:
            raise ModelError(
                "The families are for two or three variables, binary and continuous together, but "
                f"of {listing(self.names)} the binary are {listing(binary) or 'none'} and the "
                f"continuous {listing(numeric) or 'none'}. Declare a score continuous "
                "(--continuous NAME), and hold any other variables fixed (--fixed NAME)."
            )
        return list(makers[len(binary), len(numeric)](*binary, *numeric))

    def _pair(self, a: str, y: str) -> Iterator[ModelFamily]:
        on, key = self._regression, _key(a, y, False)
        for link in ["logit", "probit"] if self.fixed else ["logit"]:
            name = "joint" if link == "logit" else f"{a} < {y}, probit"
            steps = [on(a, link=link), on(y, [a])]
            yield self._family(
                name,
                inform("normal in groups", y=y, a=a),
                steps,
                {key: self._zero(on(y), on(y, [a]))},
            )
        for link in LINKS:
            rules = {key: self._zero(on(a, link=link), on(a, [y], link=link))}
            yield self._family(
                _SHORT[link],
                inform("response to a normal", y=y, a=a, link=link),
                [on(y), on(a, [y], link=link)],
                rules,
            )

    def _one_binary(self, a: str, first: str, second: str) -> Iterator[ModelFamily]:
        on, both = self._regression, list(permutations([first, second]))
        yield self._joint([a], [first, second], {})
        for link in LINKS:
            full = on(a, [first], [second], link=link)
            rules = {_key(first, second, False): self._zero(on(second), on(second, [first]))}
            for x, y in both:
                rules[_key(a, x, True)] = self._zero(on(a, [y], link=link), full)
                rules[_key(a, x, False)] = self._zero(
                    on(a, link=link), on(a, [x], link=link), "constraint"
                )
            description = inform("response to two normals", [first, second], a=a, link=link)
            yield self._family(
                _SHORT[link], description, [on(first), on(second, [first]), full], rules
            )
        for (y, x), link in ((pair, link) for link in ("logit", "probit") for pair in both):
            middle, last = on(a, [y], link=link), on(x, [a], [y])
            rules = {
                _key(a, x, True): self._zero(on(x, [y]), last),
                _key(x, y, True): self._zero(on(x, [a]), last),
                _key(a, y, False): self._zero(on(a, link=link), middle),
            }
            if link == "logit":
                rules[_key(a, y, True)] = Rule(
                    "constraint", partial(self._cancels, middle, last, y)
                )
            description = inform("binary in the middle", y=y, a=a, x=x, link=link)
            yield self._family(
                f"{y} < {a} < {x}, {link}", description, [on(y), middle, last], rules
            )

    def _two_binary(self, first: str, second: str, x: str) -> Iterator[ModelFamily]:
        on, names = self._regression, [first, second, x]
        doubt = caution("near a stronger hypothesis", [first, second])
        yield self._joint([first, second], [x], {_key(first, second, True): [doubt]})
        whole, marginal = self._model(names, given=[x]), _key(first, second, False)
        tabled = self._zero(on(first), on(first, [second]), "constraint")
        rules = {
            _key(u, v, True): self._zero(self._model([u, w], [v, w], given=[x]), whole)
            for u, v, w in permutations(names)
        }
        yield self._family(
            "joint logit",
            inform("joint logistic", x=x),
            [on(x), whole],
            rules | {marginal: tabled},
        )
        for (a, b), link in (
            (pair, link) for link in LINKS for pair in permutations([first, second])
        ):
            full = on(a, [b], [x], [b, x], link=link)
            rules = {
                _key(a, b, True): self._zero(on(a, [x], link=link), full),
                _key(a, x, True): self._zero(on(a, [b], link=link), full),
                _key(b, x, False): self._zero(on(x), on(x, [b])),
                marginal: tabled,
            }
            description = inform("response to both", x=x, b=b, a=a, link=link)
            yield self._family(
                f"{b}, {x} < {a}, {_SHORT[link]}", description, [on(b), on(x, [b]), full], rules
            )
        rules = {
            _key(first, second, given): Rule(
                "parameter", partial(self._uncorrelated, names if given else names[:2])
            )
            for given in (False, True)
        }
        rules |= {
            _key(a, x, False): self._zero(on(a, link="probit"), on(a, [x], link="probit"))
            for a in (first, second)
        }
        yield self._family(
            "latent normal",
            inform("trivariate normal"),
            [self._latent(names)],
            rules,
        )
        rules = {
            _key(a, x, False): self._zero(on(a, link="identity"), on(a, [x], link="identity"))
            for a in (first, second)
        }
        rules |= {
            _key(a, x, True): self._zero(on(a, [b]), on(a, [b], [x], [b, x]), "constraint")
            for a, b in permutations([first, second])
        }
        parts = [partial(self._fit, on(x)), partial(self._linear, whole)]
        yield ModelFamily(
            "joint linear",
            inform("joint linear", x=x),
            parts,
            rules | {marginal: tabled},
        )

    def _joint(
        self, binary: list[str], numeric: list[str], cautions: dict[Hypothesis, list[Note]]
    ) -> ModelFamily:
        whole, rules = self._model(binary + numeric), {}
        for u, v, w in permutations(binary + numeric):
            rule = self._zero(self._model([u, w], [v, w]), whole)
            rules[_key(u, v, True)] = rule._replace(cautions=cautions.get(_key(u, v, True), ()))
            if w in numeric:
                rules[_key(u, v, False)] = self._zero(self._model([u], [v]), self._model([u, v]))
        return self._family("joint", inform("conditional gaussian"), [whole], rules)

    def _family(
        self, name: str, description: Note, steps: Sequence[Step], rules: dict[Hypothesis, Rule]
    ) -> ModelFamily:
        return ModelFamily(name, description, [partial(self._fit, step) for step in steps], rules)

    def _regression(self, response: str, *terms: list[str], link: str | None = None) -> Regression:
        products = [(), *terms, *([name] for name in self.fixed)]
        return Regression.from_terms(
            Expression.of(response), [tuple(map(Expression.of, p)) for p in products], link
        )

    def _model(self, *generators: list[str], given: Sequence[str] = ()) -> Model:
        continuous, known = frozenset(self.data.continuous), frozenset([*given, *self.fixed])
        sets = [
            *generators,
            *([v, z] for g in generators for v in g if v not in known for z in self.fixed),
        ]
        return Model.from_terms(
            generated(map(frozenset, sets), continuous, False), known, continuous
        )

    def _latent(self, names: Sequence[str]) -> LatentNormal:
        return LatentNormal(names, method="ml").conditioned(frozenset(self.fixed))

    def _zero(self, smaller: Step, larger: Step, standing: str = "parameter") -> Rule:
        """Return the rule for a hypothesis that is tested by comparing two nested models."""
        return Rule(standing, partial(self._compared, smaller, larger))

    @cached_property
    def _workspace(self) -> Workspace:
        return Workspace(self.data)

    def _fitted(self, step: Step) -> Any:
        """Fit a step with model-based errors, since each family is taken at its word."""
        return fit_resolved(step, self._workspace, FitSettings(vcov="model"))

    def _fit(self, step: Step) -> Maximised:
        fit = self._fitted(step)
        if fit.loglik is None or fit.loglik == np.inf:
            raise DataError(fit.notes[0])
        return Maximised(fit.loglik, fit.n_params, fit.converged, self._new_notes(fit.remarks))

    def _linear(self, model: Model) -> Maximised:
        fit = fit_joint_binary(model, self.data, "identity")
        return Maximised(fit.loglik, fit.n_params, fit.converged, self._new_notes(fit.remarks))

    def _compared(self, smaller: Step, larger: Step) -> Verdict:
        test = compare(smaller, larger, self.data, vcov="model", seed=self.seed)
        notes = self._new_notes(test.remarks)
        if isinstance(larger, Regression) and larger.link == "identity":
            notes += self._fit(larger).notes
        return Verdict(test.statistic, test.df, test.p_value, notes)

    def _new_notes(self, notes: Sequence[Note]) -> list[Note]:
        return [note for note in notes if note not in self.data.all_remarks]

    def _uncorrelated(self, names: Sequence[str]) -> Verdict:
        test = self._fitted(self._latent(names)).test_zeros([names[:2]])
        return Verdict(test.statistic or 0.0, test.df, test.p_value)

    def _cancels(self, middle: Regression, last: Regression, y: str) -> Verdict:
        """The Wald test of γ = β δ / σ², the corrected footnote of Table 5."""
        logistic, line = self._fitted(middle), self._fitted(last)
        assert line.variance is not None
        [a] = middle.responses
        gap = f"{a}[T.{self.data.levels[a][1]}]"
        induced = line.params[y] * line.params[gap] / line.variance
        gradient = line.params[[gap, y]].to_numpy() / line.variance
        covariance = line.cov_params().loc[[y, gap], [y, gap]].to_numpy()
        variance = logistic.se[y] ** 2 + gradient @ covariance @ gradient + 2 * induced**2 / line.n
        if not np.isfinite(wald := (logistic.params[y] - induced) ** 2 / variance):
            raise DataError(f"The slope of {a} on {y} has no finite estimate.")
        return Verdict(float(wald), 1, chi_squared_tail(wald, 1))


def _key(u: str, v: str, given: bool) -> Hypothesis:
    return frozenset([u, v]), given
