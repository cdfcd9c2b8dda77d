"""The families of Cox and Wermuth (1992), §2.5, §3.3 and §3.4, and how each treats an independence.

A hypothesis is a zero *parameter*, a *constraint* under which a direct and an induced term
cancel, or holds only under a *stronger* independence, apart from special coincidences.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import permutations
from typing import NamedTuple

import numpy as np

from chaingraph.binary.joint import fit_joint_binary
from chaingraph.data.dataset import Data
from chaingraph.errors import DataError, ModelError, listing
from chaingraph.families.goodness import chi_squared_tail
from chaingraph.families.latent.fit import fit_latent
from chaingraph.families.regression.fit import fit_regression
from chaingraph.fitting.complete import fit_resolved
from chaingraph.inference.comparison import compare
from chaingraph.structure.chain import Step
from chaingraph.structure.expressions import Expression
from chaingraph.structure.latent import LatentNormal
from chaingraph.structure.model import Model
from chaingraph.structure.names import Variables
from chaingraph.structure.regression import Regression
from chaingraph.structure.terms import generated

_LINKS = {"logit": "logistic", "probit": "probit", "identity": "linear-in-probability"}
_SHORT = {"logit": "logit", "probit": "probit", "identity": "linear"}


class Verdict(NamedTuple):
    statistic: float
    df: int
    p_value: float | None
    notes: Sequence[str] = ()


class Fitted(NamedTuple):
    loglik: float
    n_params: int
    converged: bool
    notes: Sequence[str]


class Rule(NamedTuple):
    standing: str
    test: Callable[[], Verdict] | None = None
    caution: str = ""


Hypothesis = tuple[Variables, bool]  # the pair, and whether the third variable is given


@dataclass(frozen=True)
class Family:
    name: str
    description: str
    parts: Sequence[Callable[[], Fitted]]
    rules: dict[Hypothesis, Rule]  # those left out hold only under a stronger independence


@dataclass(frozen=True)
class Catalogue:
    """Every model has a linear term in each `fixed` variable."""

    data: Data
    names: Sequence[str]
    fixed: Sequence[str]
    seed: int

    def families(self) -> list[Family]:
        binary = [name for name in self.names if self.data.sizes.get(name) == 2]
        numeric = [name for name in self.names if name not in self.data.sizes]
        makers: dict[tuple[int, int], Callable[..., Iterator[Family]]] = {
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

    def _pair(self, a: str, y: str) -> Iterator[Family]:
        on, key = self._regression, _key(a, y, False)
        for link in ["logit", "probit"] if self.fixed else ["logit"]:
            name = "joint" if link == "logit" else f"{a} < {y}, probit"
            steps = [on(a, link=link), on(y, [a])]
            yield self._family(
                name,
                f"{y} is normal at each level of {a}",
                steps,
                {key: self._zero(on(y), on(y, [a]))},
            )
        for link, words in _LINKS.items():
            rules = {key: self._zero(on(a, link=link), on(a, [y], link=link))}
            yield self._family(
                _SHORT[link],
                f"{y} is normal, and {a} a {words} response",
                [on(y), on(a, [y], link=link)],
                rules,
            )

    def _one_binary(self, a: str, first: str, second: str) -> Iterator[Family]:
        on, both = self._regression, list(permutations([first, second]))
        yield self._joint([a], [first, second], {})
        for link, words in _LINKS.items():
            full = on(a, [first], [second], link=link)
            rules = {_key(first, second, False): self._zero(on(second), on(second, [first]))}
            for x, y in both:
                rules[_key(a, x, True)] = self._zero(on(a, [y], link=link), full)
                rules[_key(a, x, False)] = self._zero(
                    on(a, link=link), on(a, [x], link=link), "constraint"
                )
            description = f"{first} and {second} are normal, and {a} a {words} response"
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
            description = (
                f"{y} is normal, {a} a {_LINKS[link]} response, and {x} has parallel lines"
            )
            yield self._family(
                f"{y} < {a} < {x}, {link}", description, [on(y), middle, last], rules
            )

    def _two_binary(self, first: str, second: str, x: str) -> Iterator[Family]:
        on, names = self._regression, [first, second, x]
        caution = (
            f"Here the hypothesis is hard to tell from the stronger ones that {first} or {second} "
            "is independent of both other variables. Prefer the family 'joint logit', (3.10)."
        )
        yield self._joint([first, second], [x], {_key(first, second, True): caution})
        whole, marginal = self._model(names, given=[x]), _key(first, second, False)
        tabled = self._zero(on(first), on(first, [second]), "constraint")
        rules = {
            _key(u, v, True): self._zero(self._model([u, w], [v, w], given=[x]), whole)
            for u, v, w in permutations(names)
        }
        yield self._family(
            "joint logit",
            f"{x} is normal, with joint logistic responses (3.10)",
            [on(x), whole],
            rules | {marginal: tabled},
        )
        for (a, b), link in (
            (pair, link) for link in _LINKS for pair in permutations([first, second])
        ):
            full = on(a, [b], [x], [b, x], link=link)
            rules = {
                _key(a, b, True): self._zero(on(a, [x], link=link), full),
                _key(a, x, True): self._zero(on(a, [b], link=link), full),
                _key(b, x, False): self._zero(on(x), on(x, [b])),
                marginal: tabled,
            }
            description = (
                f"{x} is normal at each level of {b}, and {a} a {_LINKS[link]} response (3.11)"
            )
            yield self._family(
                f"{b}, {x} < {a}, {_SHORT[link]}", description, [on(b), on(x, [b]), full], rules
            )
        rules = {
            _key(first, second, given): Rule(
                "parameter", partial(self._uncorrelated, names[: 2 + given])
            )
            for given in (False, True)
        }
        rules |= {
            _key(a, x, False): self._zero(on(a, link="probit"), on(a, [x], link="probit"))
            for a in (first, second)
        }
        yield self._family(
            "latent normal",
            "a trivariate normal, with two variables cut in two",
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
        yield Family(
            "joint linear",
            f"{x} is normal, with joint probabilities linear in it (3.12)",
            parts,
            rules | {marginal: tabled},
        )

    def _joint(
        self, binary: list[str], numeric: list[str], cautions: dict[Hypothesis, str]
    ) -> Family:
        whole, rules = self._model(binary + numeric), {}
        for u, v, w in permutations(binary + numeric):
            rule = self._zero(self._model([u, w], [v, w]), whole)
            rules[_key(u, v, True)] = rule._replace(caution=cautions.get(_key(u, v, True), ""))
            if w in numeric:
                rules[_key(u, v, False)] = self._zero(self._model([u], [v]), self._model([u, v]))
        return self._family("joint", "conditional Gaussian, with equal covariances", [whole], rules)

    def _family(
        self, name: str, description: str, steps: Sequence[Step], rules: dict[Hypothesis, Rule]
    ) -> Family:
        return Family(name, description, [partial(self._fit, step) for step in steps], rules)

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
        return Rule(standing, partial(self._compared, smaller, larger))

    def _fit(self, step: Step) -> Fitted:
        fit = fit_resolved(step, self.data)
        if fit.loglik is None or fit.loglik == np.inf:
            raise DataError(fit.notes[0])
        return Fitted(fit.loglik, fit.n_params, fit.converged, self._own(fit.remarks))

    def _linear(self, model: Model) -> Fitted:
        fit = fit_joint_binary(model, self.data, "identity")
        return Fitted(fit.loglik, fit.n_params, fit.converged, self._own(fit.notes))

    def _compared(self, smaller: Step, larger: Step) -> Verdict:
        test = compare(smaller, larger, self.data, seed=self.seed)
        notes = self._own(test.notes)
        if isinstance(larger, Regression) and larger.link == "identity":
            notes += self._fit(larger).notes
        return Verdict(test.statistic, test.df, test.p_value, notes)

    def _own(self, notes: Sequence[str]) -> list[str]:
        return [note for note in notes if note not in self.data.notes]

    def _uncorrelated(self, names: Sequence[str]) -> Verdict:
        model = self._latent(names)
        test = fit_latent(model, self.data.complete(model.variables)).test_zeros([names[:2]])
        return Verdict(test.statistic or 0.0, test.df, test.p_value)

    def _cancels(self, middle: Regression, last: Regression, y: str) -> Verdict:
        """The Wald test of γ = β δ / σ², the corrected footnote of Table 5."""
        logistic, line = (
            fit_regression(m, self.data.complete(m.variables)) for m in (middle, last)
        )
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
