"""Notes on fits, with or without EM."""

from chaingraph.report.sentences.forms import Chosen, Figures, Sentence

_ON_BOUNDARY = (
    "The estimate lies on the boundary: the fitted probability is 0 or 1 for "
    "{people:count person/people}. Intervals are only a rough guide"
)


_NEVER_SEEN = (
    "{variables:list} is never seen where {other} = {levels:or}, %s. Any figure that involves it "
    "there rests on the model alone. If it cannot exist there, analyse the other people apart."
)


def _empty_margins(figures: Figures) -> Chosen:
    cells = [*figures["cells"], "and more"] if figures["more"] else figures["cells"]
    return (
        "Empty margins: {cells}. Their cells are fitted as 0 and add no degree of freedom, and the "
        "terms that rest on them have no finite estimate."
    ), {"cells": "; ".join(cells)}


def _random_starts(figures: Figures) -> Chosen:
    template = "{best:,} of {starts:,} random starts reached this maximum."
    if figures["failed"]:
        template += (
            " In {failed:,} a class shrank until its variance was 0, and those were set aside."
        )
    if figures["best"] < 2:
        template += " A higher one may exist: use more `starts`."
    return template, {}


OF_FITS: dict[str, Sentence] = {
    "of a step": "{variables:list}: {note}",
    "rough test of fit": (
        "The data are too few to trust chi-squared for the test of fit. `diagnose` simulates its "
        "p-value."
    ),
    "no joint likelihood": (
        "Each response has a regression of its own, and no joint likelihood ties them together. "
        "So there is no AIC, BIC or deviance."
    ),
    "several maxima of a block": (
        "The likelihood has several maxima, which suggests too few people or a model that fits "
        "badly. This is the highest that was found, by {gap:.3g} in the log likelihood."
    ),
    "line not determined": (
        "The correlation of {variables:list} lies at ±1, or nothing bears on it, so it has no "
        "interval. Merge the levels that few people have."
    ),
    "correlations shrunk": (
        "No distribution has all these correlations and the zeros between them. So `simulate` and "
        "`predict` use {share:.0%} of each. A dashed line may be missing."
    ),
    "no test under design": "The test of fit has no p-value under the design. {reason}",
    "no test of fit": "There is no test of fit. {reason}",
    "no saturated fit": (
        "There is no test of fit, because the saturated model cannot be fitted.{reason:then}"
    ),
    "few events": (
        "With so few people for each coefficient, effects on {variables:list} tend to be "
        "overstated, so their intervals reach further towards no effect."
    ),
    "predicted by quadrature": (
        "Predictions and means that average over {variables:list} use quadrature."
    ),
    "steps on different rows": (
        "The steps use different rows. The totals add each step's own figures."
    ),
    "conditional chain": "No step models {variables:list}: the chain is conditional on that.",
    "empty columns": "Nobody's data bear on {terms:list}, so there is no estimate for that.",
    "dependent columns": (
        "{terms:list} are linearly dependent, so the data cannot tell their effects apart. Leave "
        "one of their terms out."
    ),
    "regression not converged": (
        "The fit did not converge, so its figures are not final. Look for extreme values."
    ),
    "separation": (
        "Separation: {variables:list} is predicted perfectly for {whom}, so there is no finite "
        "estimate for {terms:list}. The log likelihood is its upper limit, and finite estimates "
        "are valid. Merge rare levels, or leave the term out."
    ),
    "probability out of range": (
        "The fitted probability lies outside [0, 1] for {people:count person/people}, so there "
        "is no likelihood and the standard errors are doubtful. Use method='ml', or the logit link."
    ),
    "maximum on the boundary": _ON_BOUNDARY + ", and standard errors are those of least squares.",
    "held by the boundary": (
        "The estimate lies on the boundary: the fitted probability is 0 or 1 for "
        "{people:count person/people}, who hold the whole line in place. So its coefficients are "
        "not the risk differences of the rest. The logit link with `average_effects` may suit "
        "these data better."
    ),
    "effects by least squares": (
        "The risk differences shown are those of least squares, with robust standard errors."
    ),
    "steadied": (
        "{variables:list} is predicted perfectly for some people, so half an observation is added "
        "for each parameter. That keeps the estimates finite."
    ),
    "no overdispersion": (
        "{variables:list} varies no more than a Poisson count, so the dispersion is 0 and the fit "
        "is Poisson's."
    ),
    "taken as a number": "{variables:list} is taken as a number, which its family calls for.",
    "line on the boundary": _ON_BOUNDARY + ".",
    "probability far from half": (
        "The fitted probability lies outside (0.2, 0.8) for {people:count person/people}. There "
        "a straight line and a logistic curve begin to differ."
    ),
    "tied by zeros": (
        "Structural zeros tie {variables:list}. An independence that the model states among them "
        "holds only within the possible cells."
    ),
    "empty margins": _empty_margins,
    "hidden zeros": (
        "The pattern of empty cells leaves no finite estimate, beyond what empty margins "
        "explain: {cells:count cell} must be fitted as 0, such as {example}."
    ),
    "hidden zeros of few people": (
        "The pattern of empty cells leaves no finite estimate, beyond what empty margins "
        "explain: {cells:count cell} must be fitted as 0."
    ),
    "dependent slopes": (
        "Some slopes of {variables:list} have no estimate: {columns:list} are linearly dependent."
    ),
    "slopes without spread": (
        "Some slopes of {variables:list} have no estimate: in some cell {columns:or} does not "
        "vary freely."
    ),
    "no maximum": "{reason}",
    "piece not converged": (
        "The fit of {variables:list} did not converge, so its figures are not final. The data "
        "are probably too sparse for this model: use a smaller one."
    ),
    "piece separated": (
        "Separation: {variables:list} is predicted perfectly for some people, from "
        "{parents:list}, so some effects have no finite estimate. The log likelihood is its upper "
        "limit."
    ),
    "correlation on the boundary": (
        "The correlation of {pairs:list} lies on the boundary, at ±1, and has no standard error: "
        "nobody is out of step, as with an empty cell or a copied column. Merge rare levels, leave "
        "one out, or treat it as unknown."
    ),
    "singular correlations": (
        "The likelihood rises all the way to a singular correlation matrix, in which "
        "{variables:list} determine one another. Empty cells are the usual cause. The estimates "
        "shown are near that boundary, and have no standard errors."
    ),
    "latent not converged": (
        "The fit did not converge, so its figures are not final. Use fewer variables."
    ),
    "estimated by pairs": (
        "Each correlation was estimated from its own pair, so there is no likelihood."
    ),
    "not positive definite": (
        "The matrix is not positive definite (least eigenvalue {least:.3g}), so it has no "
        "partial correlations. It is shown as estimated; `repaired()` gives a mended one."
    ),
    "latent separated": (
        "Separation: {variables:list} can be predicted perfectly for some people, so some "
        "thresholds or coefficients have no finite estimate."
    ),
    "cell on the boundary": (
        "Some fitted probability is 0, so the estimate lies on the boundary. There are no "
        "standard errors."
    ),
    "cell at infinity": (
        "Some fitted probability is 0, so the estimate is not finite, and the figures only point "
        "the way. There are no standard errors."
    ),
}


OF_EM: dict[str, Sentence] = {
    "given not filled in": (
        "EM does not fill in {variables:list}, which the model only conditions on. To keep those "
        "people, model it in an earlier step of a chain."
    ),
    "em used": (
        "{incomplete:,} of {n:count person/people} lack some value, and EM uses what they have. "
        "That holds if whether a value is missing depends only on what is seen of the model's "
        "variables."
    ),
    "imputed in place of em": (
        "{reason} So the missing values were filled in by multiple imputation, which makes the "
        "same assumption about why they are missing."
    ),
    "coefficients ignore the search": (
        "The effects hold after the search. The coefficients, their standard errors and the "
        "averages of this fit describe the chosen model alone, so their intervals are too narrow "
        "to report. The `average_effects` of `cg.analyse` hold after the search."
    ),
    "imputed": (
        "{people:,} of {n:count person/people} lack a value of {names:or 6}. It was imputed "
        "{copies} times (seed {seed}), and the intervals allow for that. That holds if whether a "
        "value is missing depends only on what is seen."
    ),
    "cannot exist": (
        "{name} is missing for all {people:,} people with {where}, so it may not exist for them. "
        "It is not imputed there, and they stay in the other regressions."
    ),
    "response not observed": (
        "{variables:or} was not observed for {lost:,} of {n:count person/people}, who are left out "
        "of its own model."
    ),
    "em not converged": (
        "EM did not converge, so the figures are not final. The data say too little for this "
        "model: use a smaller one."
    ),
    "rough quadrature": (
        "Quadrature over the missing values leaves an error of about {error:.2g} in the log "
        "likelihood, so the figures are not final. Use fewer curves and products of variables that "
        "are missing together."
    ),
    "no information": "There are no standard errors, and no check of identifiability. {reason}",
    "not identified": (
        "Not identified: the data say nothing about {count:count combination} of the parameters "
        "for {variables:list}. Other values fit as well, so a figure that has no standard error, "
        "and a prediction that rests on one, is arbitrary. {remedy}"
    ),
    "use fewer classes": "Use fewer classes, or more variables.",
    "use a smaller model": "Use a smaller model.",
    "never seen": _NEVER_SEEN % "so its predictions there, and for everyone together, are NaN",
    "never seen, and assumed alike": _NEVER_SEEN
    % "and the model takes it to be there as it is elsewhere",
    "random starts": _random_starts,
    "small class": (
        "Class {number} of {variables:list} holds only about {people:count person/people}, and "
        "may be an artefact."
    ),
    "probabilities of 0": (
        "{count:count probability/probabilities} within a class came out as 0. Such an estimate "
        "has no standard error, and still counts as a parameter."
    ),
    "idle latent": (
        "The latent {variables:list} adds nothing: the model collapses onto the other variables, "
        "so no data can tell its classes apart. This is the fit of {model}, which has the same "
        "likelihood."
    ),
}
