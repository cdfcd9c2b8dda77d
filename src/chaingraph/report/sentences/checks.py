"""Notes on the checks of a fit. A finding has no full stop, because its p-value follows it."""

from chaingraph.report.sentences.forms import Chosen, Figures, Sentence

_POWERS = {-1: "the reciprocal", 0: "the logarithm", 0.5: "the square root", 2: "the square"}


_SKEWED = "The residuals of {response} are skewed to the %s, with skewness {skewness:number 2}"


def _box_cox(figures: Figures) -> Chosen:
    near = [
        words for power, words in _POWERS.items() if figures["lower"] <= power <= figures["upper"]
    ]
    template = (
        "The Box–Cox power of {variables:list} is {power:.2f} "
        "(95% interval {lower:.2f} to {upper:.2f})"
    )
    return template + (": try {near:or}." if near else "."), {"near": near}


def _checks_failed(figures: Figures) -> Chosen:
    if not figures["made"]:
        return "The model leaves nothing to check.", {}
    failed = "{failed:,}" if figures["failed"] else "None"
    return failed + " of {made:count check} failed, allowing for their number.", {}


OF_CHECKS: dict[str, Sentence] = {
    "checks failed": _checks_failed,
    "failed check": "{finding} ({p:p}).{remedy:then}",
    "alike for": "The same kind of check fails for {variables:list}.",
    "fails test of fit": "The model for {variables:list} fails its test of fit",
    "odd cell": "The cell {cell} holds {observed:,}, where {expected:number} are expected",
    "omitted variable": "{variables:list} depends on {other}, which its model omits",
    "dependence in a stratum": "{variables:list} depends on {other} where {where}",
    "curved": "The dependence of {variables:list} on {other} is curved",
    "beyond a square": (
        "The dependence of {variables:list} on {other} is more curved than its square allows"
    ),
    "add a curve": "Add {term} to its regression, or transform {variables:list}.",
    "effect modified": "The effect of {other} on {variables:list} changes with {modifier}",
    "add a product": "Add {term} to the regression of {variables:list}.",
    "add a generator": "Add the generator {term}.",
    "odds not proportional": (
        "The effect of {other} differs between the thresholds of {variables:list}"
    ),
    "read as nominal": "Read {variables:list} as discrete, not as ordinal.",
    "variance changes": "The variance of {variables:list} changes with {other}",
    "free the variances": (
        "In a search or an interaction model, variance='heterogeneous' allows for that."
    ),
    "overdispersed": "{variables:list} varies {times:number 2} times as much as a Poisson count",
    "odd zeros": "{variables:list} has {observed:,} zeros, where {expected:number} are expected",
    "use a family": "Try family='{family}'.",
    "skewed right": _SKEWED % "right",
    "skewed left": _SKEWED % "left",
    "not positive": "No Box–Cox scale applies, because {variables:list} is not always positive.",
    "no power suits": "No Box–Cox power between {lowest:g} and {highest:g} suits it.",
    "box-cox power": _box_cox,
    "fit not tested": "The test of fit was not made. {reason}",
    "step not tested": "The test of fit for {variables:list} was not made. {reason}",
    "checks not made": "Not all checks of {variables:list} could be made. {reason}",
    "checked on one completion": (
        "Checks other than the test of fit are on one completion of the data (seed {seed}). What "
        "is filled in agrees with the model, so they miss more than they otherwise would."
    ),
    "checks under a design": (
        "The checks allow for the design. Single cells, variances and skewness are not checked."
    ),
    "too many absent edges": "The absent edges of {variables:list} are too many to check.",
    "latent fit not simulated": "The test of fit of a latent normal model is not simulated.",
}
