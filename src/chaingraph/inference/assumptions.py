"""Tests of equal variances and of parallel lines (Cox & Wermuth 1992, section 2.5)."""

from chaingraph.data.reading import Source, as_data
from chaingraph.errors import ModelError, checked_seed
from chaingraph.families.covariance import settled_vcov
from chaingraph.fitting.resolve import FitOptions, ModelLike, resolve, resolve_with_data
from chaingraph.inference.comparison import Comparison, compare
from chaingraph.inference.regression_variances import compare_variances
from chaingraph.keywords import checks_keywords
from chaingraph.progress import shown
from chaingraph.structure.model import Model
from chaingraph.structure.names import Names
from chaingraph.structure.regression import Regression
from chaingraph.structure.terms import generated


@checks_keywords
@shown("Testing")
def equal_variances(
    model: ModelLike,
    data: Source,
    *,
    given: Names = (),
    vcov: str | None = None,
    seed: int | None = None,
) -> Comparison:
    """Test a model against the same one with variances that differ between cells.

    For an interaction model, variances and covariances may differ wherever means do. For a linear
    regression, the means keep their model and each cell of the discrete predictors has its own
    variance.

    Args:
        model: An interaction model or a linear regression, with equal variances.
        data: `Data`, a path or a dataframe.
        given: Variables that are conditioned on, and not modelled.
        vcov: "model" for the textbook test, which takes the errors to be normal. By default, or
            with "robust", the p-value does not.
        seed: Fixes the permutations or draws that small cells need. By default it is 0.

    Returns:
        A `Comparison` of the model with the one whose variances differ.

    Examples:
        >>> import chaingraph as cg
        >>> data = cg.example("nhefs")
        >>> cg.equal_variances("gain ~ quit + age", data).df
        1
    """
    seed, data = checked_seed(seed), as_data(data, with_design=True)
    [smaller] = resolve([model], data, FitOptions(given))
    if isinstance(smaller, Regression):
        return compare_variances(smaller, data, settled_vcov(vcov, data), seed)
    if not isinstance(smaller, Model):
        raise ModelError("Test the steps of a chain one at a time: pass `chain.steps[i]`.")
    generators = smaller.generators | {term.variables for term in smaller.terms}
    among_responses = (generator - (smaller.given & smaller.continuous) for generator in generators)
    terms = [*smaller.terms, *generated(among_responses, smaller.continuous, heterogeneous=True)]
    larger = Model.from_terms(terms, smaller.given, smaller.continuous)
    if larger == smaller or smaller.scored:
        raise ModelError(
            f"{smaller} has no variance to set free. Give a model with equal variances, in which "
            "a continuous variable depends on a discrete one."
        )
    return compare(smaller, larger, data, vcov=vcov, seed=seed)


@checks_keywords
@shown("Testing")
def parallel_lines(
    model: ModelLike,
    data: Source,
    *,
    link: str | None = None,
    vcov: str | None = None,
    seed: int | None = None,
) -> Comparison:
    """Test a regression against the one in which each slope differs by each discrete term.

    Args:
        model: A regression with a discrete and a continuous predictor, but not their product.
        data: `Data`, a path or a dataframe.
        link: "logit", "probit" or "identity", for a regression of a discrete response.
        vcov: "robust" for a p-value that allows for unequal variances and skew, or "model" for the
            textbook one. By default it is robust for a response that is a number, and model-based
            for a discrete one.
        seed: Fixes the simulation that replaces chi-squared where counts are small. By default it
            is 0.

    Returns:
        A `Comparison` of the regression with the one that has the products.

    Examples:
        >>> import chaingraph as cg
        >>> data = cg.example("nhefs")
        >>> cg.parallel_lines("gain ~ quit + age", data).df
        1
    """
    data = as_data(data, with_design=True)
    [smaller], data = resolve_with_data([model], data, FitOptions(link=link))
    if not isinstance(smaller, Regression):
        raise ModelError(
            'Parallel lines belong to a regression. Write one, such as "y ~ group + x".'
        )
    numeric = frozenset(data.continuous)
    kinds = [
        (term, {bool(factor.variables & numeric) for factor in term}) for term in smaller.free_terms
    ]
    groups, slopes = ([term for term, kind in kinds if kind == {which}] for which in (False, True))
    terms = {frozenset(t): t for t in [*(g + s for g in groups for s in slopes), *smaller.terms]}
    larger = smaller.with_terms(terms.values(), smaller.given)
    if larger == smaller:
        raise ModelError(
            f"{smaller} has no parallel lines. It needs a discrete and a continuous predictor "
            "without their product."
        )
    return compare(smaller, larger, data, vcov=vcov, seed=seed)
