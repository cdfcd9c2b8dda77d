"""Notes on tests and correlations."""

from chaingraph.report.sentences.forms import Sentence, looked_up

_SOURCES = {
    "exact": "with the smaller model's margins held fixed, which makes the test exact",
    "markov chain": "by a Markov chain that holds the smaller model's margins fixed",
    "permutation": "in which people exchange their residuals, so that no shape is assumed",
    "bootstrap": "from the smaller model's fit",
    "em bootstrap": "from the smaller model's fit, with the values missing that each person lacks",
    "sum": "of the sum over the parts that differ",
}


_ROUGH_GUIDE = "With so few people for each parameter, chi-squared is only a rough guide."


_DISTRUST = "Chi-squared cannot be trusted here."


OF_TESTS: dict[str, Sentence] = {
    "em keeps": "EM keeps the {people:count person/people} who lack some value.",
    "own variances": "{model}, with a variance for each cell of {variables:list}",
    "scaled chi-squared": (
        _DISTRUST + " The p-value comes from a multiple of chi-squared with the statistic's "
        "mean, {mean:.2f}, and its variance."
    ),
    "simulated": looked_up(
        _DISTRUST + " The p-value comes from {draws:,} draws {source} (seed {seed}).",
        "source",
        _SOURCES,
    ),
    "floor of the draws": (
        "No draw was as extreme as the data, so the true p-value may be much smaller."
    ),
    "test not robust": (
        "This test takes the errors as normal and alike, because the model is too large for a "
        "robust one. {reason}"
    ),
    "too few for a sandwich": "Events are too few for a robust test, so this is the default one.",
    "not permuted": (
        "With cells this small, permuting the residuals gives a more exact p-value. That needs the "
        "rows in memory: read them with lazy=False (--no-lazy)."
    ),
    "wald statistic": "A fit pair by pair has no likelihood, so the statistic is Wald's.",
    "perfectly predicted": (
        "The given variables predict {variables:list} perfectly for some people, who say nothing "
        "of the dependence. That leaves {df:,} of {nominal:,} df."
    ),
    "scored": "Values were replaced by {scores} scores.",
    "exact by need": "The counts are too small for chi-squared, so the test is exact.",
    "small counts": "The counts are too small to trust this p-value. Use method='exact'.",
    "few for scores": "With so few people, chi-squared is only a rough guide. Try method='exact'.",
    "few for the ratio": _ROUGH_GUIDE + " Use method='f'.",
    "few for a logit": (
        _ROUGH_GUIDE + " `compare` of {smaller} with {larger} gives a p-value that holds."
    ),
    "follows from the given": (
        "To eleven digits, {variables:list} is constant or follows from the given variables. If "
        "it varies only in later digits, subtract its mean."
    ),
    "simulated score": (
        _DISTRUST + " The statistic is the score, times {shrinkage:.3f} for the coefficients "
        "that were fitted, and the p-value comes from {draws:,} draws (seed {seed})."
    ),
    "all tables counted": "All {tables:,} tables with these margins were counted.",
    "tables drawn": "The p-value comes from {draws:,} random rearrangements with these margins.",
    "zeros under a design": "The p-value allows for the design, by Rao and Scott's correction.",
    "too few for zeros": "A joint test of {zeros:,} zeros needs {needed:,} people.",
    "zeros were chosen": "The zeros were chosen by {criterion}, which the test does not allow for.",
    "uneven split": (
        "One group holds only {share:.0%} of the people, so the shortcut overstates the "
        "correlation. Use 'biserial' or 'ml'."
    ),
    "biserial beyond 1": (
        "The estimate lies beyond ±1, so the variable is far from normal. Use 'ml'."
    ),
    "empty cells filled": (
        "As asked, {correction} was put in each empty cell, of which there are {cells}."
    ),
}
