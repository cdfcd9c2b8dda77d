"""Settling what model is meant, given the data and the options."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from weakref import WeakKeyDictionary

from chaingraph.data.dataset import Data
from chaingraph.data.retyping import with_numbers
from chaingraph.errors import ModelError, check_choice, listing
from chaingraph.families.base import Fit
from chaingraph.families.knots import with_knots
from chaingraph.structure.chain import (
    AnyModel,
    Chain,
    Step,
    conditioned_step,
    read_chain,
    regressions_of,
    steps_of,
)
from chaingraph.structure.dashed import CovarianceGraph, read_lines
from chaingraph.structure.expressions import read_factor
from chaingraph.structure.hierarchy import VARIANCES
from chaingraph.structure.latent import LatentNormal
from chaingraph.structure.model import Model, read_model
from chaingraph.structure.names import Names, Variables, read_names
from chaingraph.structure.network import Network
from chaingraph.structure.notation import is_regression
from chaingraph.structure.regression import FAMILIES, LINKS, METHODS, Regression, read_regression
from chaingraph.structure.terms import Term
from chaingraph.structure.tokens import Tokens, Vocabulary

_COLUMNS = WeakKeyDictionary[Data, Vocabulary]()
WAYS_WITH_MISSING = ("drop", "em")
ModelLike = str | AnyModel | Fit[AnyModel] | Iterable[str | Step]


Families = str | Mapping[str, str] | None  # of the one regression, or of each response


@dataclass(frozen=True)
class FitOptions:
    """The options of `fit`, which complete a model and may not contradict it."""

    given: Names = ()
    variance: str | None = None
    link: str | None = None
    method: str | None = None
    missing: str = "drop"
    family: Families = None

    def __post_init__(self) -> None:
        for family in self.family.values() if isinstance(self.family, Mapping) else [self.family]:
            if family is not None:
                check_choice("family", family, FAMILIES)
        check_choice("way with missing values", self.missing, WAYS_WITH_MISSING)
        for option, choices in {
            "variance": VARIANCES,
            "link": LINKS,
            "method": (*METHODS, "pairwise"),
        }.items():
            if getattr(self, option) is not None:
                check_choice(option, getattr(self, option), choices)


def columns_of(data: Data) -> Vocabulary:
    # It is kept, so that each of many small tests does not go through all the columns.
    if (columns := _COLUMNS.get(data)) is None:
        columns = _COLUMNS[data] = Vocabulary(
            tuple(data.variables), closed=True, refused=data.set_aside, faults=data.faults
        )
    return columns


def resolve(models: Iterable[ModelLike], data: Data, options: FitOptions) -> list[AnyModel]:
    """Return the models that are meant. Each option must apply to at least one of them."""
    reader = _Reader(data, options)
    resolved = [reader.model(model) for model in models]
    steps = [step for model in resolved for step in steps_of(model)]
    regressions = [regression for step in steps for regression in regressions_of(step)]
    if not regressions:
        if options.link or options.method in ("ls", "finite"):
            option = "`link`" if options.link else f"method={options.method!r}"
            raise ModelError(f"{option} applies only to a regression, y ~ .... Leave it out.")
    elif options.link and not any(regression.link for regression in regressions):
        raise ModelError(
            "`link` applies only to a regression of a discrete response. Leave it out."
        )
    if options.method == "pairwise" and not any(isinstance(s, LatentNormal) for s in steps):
        raise ModelError("method='pairwise' applies only to a latent normal model. Leave it out.")
    if options.variance and not any(isinstance(s, Model) and s.continuous for s in steps):
        raise ModelError(
            "`variance` applies only to an interaction model with a continuous variable. Leave it "
            "out."
        )
    return resolved


def resolve_with_data(
    models: Iterable[ModelLike], data: Data, options: FitOptions
) -> tuple[list[AnyModel], Data]:
    """Return the models, and the data with each response that has a family taken as a number."""
    listed = [m if isinstance(m, str | AnyModel | Fit) else _steps(m) for m in models]
    families = _families(listed, data, options)
    data = with_numbers(data, families)
    return resolve(listed, data, replace(options, family=families)), data


def _steps(model: Iterable[str | Step]) -> Iterable[str | Step]:
    return list(model) if isinstance(model, Iterable) else model


def _families(models: Sequence[ModelLike], data: Data, options: FitOptions) -> dict[str, str]:
    """Return the family of each response that has one, from its model or from the option."""
    stated: dict[str, str | None] = {}
    columns, asked = columns_of(data), options.family
    for model in (m.model if isinstance(m, Fit) else m for m in models):
        steps = model.steps if isinstance(model, Chain) else model
        for step in steps if isinstance(steps, list | tuple) else [steps]:
            for own in regressions_of(step):
                stated[min(own.responses)] = own.family or stated.get(min(own.responses))
            if lines := read_lines(step, columns):
                for name in (name for pair in lines for name in pair):
                    stated.setdefault(name, None)
            elif asked and isinstance(step, str) and is_regression(step, columns):
                for name in read_factor(Tokens(step, columns)).variables:
                    stated.setdefault(name, None)
    if isinstance(asked, str):
        numbers = [name for name in stated if name not in data.sizes]
        if len(chosen := numbers or list(stated)) > 1:
            raise ModelError(
                f"`family` could be for {listing(chosen, last='or')}.",
                f"Name its response, as in family={{{chosen[-1]!r}: {asked!r}}}.",
            )
        if not chosen:
            raise ModelError("`family` applies only to a regression, y ~ ....", "Leave it out.")
        asked = {chosen[0]: asked}
    if strangers := [name for name in asked or {} if name not in stated]:
        raise ModelError(
            f"`family` names {listing(map(str, strangers))}, which no regression has as its "
            "response.",
            "Leave it out.",
        )
    return {name: family for name, family in stated.items() if family} | dict(asked or {})


class _Reader:
    def __init__(self, data: Data, options: FitOptions) -> None:
        self.data, self.options = data, options
        self.columns = columns_of(data)
        self.continuous, self.ordinal = frozenset(data.continuous), frozenset(data.ordinal)
        self.given = frozenset(read_names(options.given, self.columns))

    def model(self, model: ModelLike) -> AnyModel:
        if isinstance(model, Fit):
            model = model.model
        if isinstance(model, str) and read_lines(model, self.columns):
            model = [model]
        if isinstance(model, str | Step):
            step = self.step(model, self.given, alone=True)
            return conditioned_step(step, self.given, self.continuous)
        given = self.given
        if isinstance(model, Chain):
            given, model = given | model.given, [s for s in model.steps if not s.responses <= given]
        return read_chain(model, self.step, self.columns, given, self.continuous, self.ordinal)

    def step(self, step: str | Step, earlier: Variables, alone: bool = False) -> Step:
        options = self.options
        if isinstance(step, str):
            if not is_regression(step, self.columns):
                variance = options.variance or "homogeneous"
                model = read_model(step, self.columns, self.continuous, earlier, variance)
                return self._with_levels(model)
            dot = [
                name for name in self.columns.names if name in earlier or (alone and not earlier)
            ]
            step = read_regression(
                step,
                self.columns,
                dot,
                None,
                options.method if options.method in ("ls", "finite") else "ml",
            )
        read_names(step.variables, self.columns)
        if isinstance(step, Network):
            completed = (self._completed(each, alone=False) for each in step.regressions)
            return Network.from_regressions(completed, step.given)
        if isinstance(step, CovarianceGraph):
            completed = (self._completed(each, alone=False) for each in step.regressions)
            return CovarianceGraph.from_regressions(completed, step.lines, step.given)
        if isinstance(step, LatentNormal):
            return self._with_method(step)
        return self._checked(step) if isinstance(step, Model) else self._completed(step, alone)

    def _with_method(self, model: LatentNormal) -> LatentNormal:
        asked = None if self.options.method in ("ls", "finite") else self.options.method
        if model.method and asked and model.method != asked:
            raise ModelError(f"method={asked!r} contradicts {model!r}. Leave it out.")
        completed = LatentNormal(model.names, method=model.method or asked, se=model.se)
        return completed.conditioned(model.given)

    def _checked(self, model: Model) -> Model:
        if wrong := model.continuous - self.continuous:
            raise ModelError(
                f"The model takes {listing(wrong)} as continuous, but the data have it as "
                "discrete. Declare it continuous when reading the data."
            )
        mixed = [term for term in model.terms if term.discrete and term.continuous]
        unequal = any(len(term.continuous) == 2 for term in mixed)
        if mixed and self.options.variance == ("homogeneous" if unequal else "heterogeneous"):
            raise ModelError(
                f"variance={self.options.variance!r} contradicts the model {model}. Leave it out."
            )
        return self._with_levels(model)

    def _with_levels(self, model: Model) -> Model:
        """Return the model with each score of two levels as its variable, which is the same.

        Nesting and collapsibility, which know no levels, can then see that.
        """
        binary = {
            name for name in sorted(model.scored) if len(self.data.variables[name].scores) <= 2
        }
        if not binary:
            return model
        terms = (Term(t.discrete | t.scored & binary, (), t.scored - binary) for t in model.terms)
        return Model.from_terms(terms, model.given, model.continuous)

    def _completed(self, model: Regression, alone: bool) -> Regression:
        options = self.options
        # In a chain or a network the link is for the discrete responses.
        link = options.link if alone or not model.responses & self.continuous else None
        families = options.family if isinstance(options.family, Mapping) else {}
        family = families.get(min(model.responses))
        for option, stated, asked in [
            ("link", model.link, link),
            ("family", model.family, family),
            ("method", model.method, None if options.method == "pairwise" else options.method),
        ]:
            if stated and asked and stated != asked:
                raise ModelError(
                    f"{option}={asked!r} contradicts {model!r}.",
                    f"Use one {option}. To choose between two, fit both and compare their AIC.",
                )
        completed = model.changed(link=model.link or link, family=model.family or family)
        return with_knots(completed, self.data)
