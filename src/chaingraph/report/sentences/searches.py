"""Notes on searches."""

from chaingraph.report.sentences.forms import Chosen, Figures, Sentence, looked_up

CRITERION_NAMES = {"bic": "BIC", "aic": "AIC", "ebic": "extended BIC"}


_WAYS = {
    "both": "adding and dropping {unit}s",
    "forward": "adding {unit}s",
    "backward": "dropping {unit}s",
    "exhaustive": "trying every one",
    "edwards-havranek": "the Edwards–Havránek procedure",
    "neighbourhoods": "a regression for each variable",
}


_FAMILIES = {
    "poisson": "Poisson",
    "negbin": "negative binomial",
    "gamma": "gamma",
    "two-part": "two-part",
}
_PASSED_OVER = {
    "no maximum": "have no maximum",
    "too large": "were too large to fit",
    "no test": "have no test under the design",
}


def _space(figures: Figures) -> Chosen:
    unit = "term" if figures["space"] == "hierarchical" else "edge"
    whose = " for {variables:list 4}" if figures["variables"] else ""
    ways = [_WAYS[way].format(unit=unit) for way in figures["ways"]]
    return "{space} models" + whose + ", by {ways:or}", {"ways": ways}


def _search(figures: Figures) -> Chosen:
    criterion = CRITERION_NAMES.get(figures["criterion"], f"tests at {100 * figures['alpha']:g}%")
    spaces = "; ".join(f"{{spaces[{place}]}}" for place in range(len(figures["spaces"])))
    return "by {criterion}, among " + spaces, {"criterion": criterion}


def _passed_over(figures: Figures) -> Chosen:
    reasons = [_PASSED_OVER[reason] for reason in figures["reasons"]]
    template = "Some models for {variables:list} {reasons:or}, and were passed over.{first:then}"
    return template, {"reasons": reasons}


def _by_regressions(figures: Figures) -> Chosen:
    template = (
        "by a robust regression for each variable, with edges at a level of about {alpha:.1g}"
    )
    return template + ("; for small tables, {tables}" if figures["tables"] else ""), {}


def _product(figures: Figures) -> Chosen:
    return "{response} on {product}", {"product": " × ".join(figures["variables"])}


OF_SEARCHES: dict[str, Sentence] = {
    "chosen": "Chosen {how}.",
    "search": _search,
    "space": _space,
    "not in the order": "Left out, because the order does not name them: {variables:list 40}.",
    "by regressions": _by_regressions,
    "not by regressions": (
        "The default search does not apply {obstacle}. So this one is by likelihood, and its "
        "intervals do not allow for the search."
    ),
    "families chosen": "Families: {families:list}. The option `family` sets another.",
    "family of": looked_up("{family} for {variables:list}", "family", _FAMILIES),
    "curves chosen": "Curves: {curves:list 8}. The option `shape` keeps them straight.",
    "levels chosen": "Levels, where a trend would not do: {curves:list 8}.",
    "form in": "{response} on {variables:list}",
    "products chosen": "Products: {products:list 8}. With products=False there are none.",
    "product in": _product,
    "taken as ordered": (
        "The codes of {variables:list} are taken as ordered. To undo that, give the `family` "
        "'nominal'."
    ),
    "order given up": (
        "The levels of {variables:list} do not respond in their order, so it is taken as nominal."
    ),
    "only conditioned on": (
        "{variables:list} has too many levels for a model of its own, so it is only conditioned on."
    ),
    "constants set aside": "Set aside, for having only one value: {variables:list}.",
    "levels set aside": (
        "Set aside, for having too many levels to model: {variables:list}. Merge the levels or, if "
        "they group the rows, name that column in `cluster`."
    ),
    "groupings set aside": (
        "Set aside, because its many values fix the value of another variable: {variables:list}. "
        "If they group the rows, name that column in `cluster`, or the intervals will be too short."
    ),
    "functions set aside": (
        "Set aside, because {relations:list 8}. To keep one, leave out what it is made from."
    ),
    "function of": "{variables:list} is a function of {of:list 5}",
    "wild values": (
        "A few values lie far beyond all the others, and may hide every dependence of their "
        "variable: {values:list 6}. Correct them or, if they mean missing, list them in `na`."
    ),
    "wild value": "{value:g} in {variables:list}",
    "near copies": (
        "Other variables nearly copy the first of each of these pairs, so the edge could as well "
        "belong to one of them: {pairs:list 6}."
    ),
    "regrouped": (
        "{variables:list} depends on others through a curve or a product, so it has a regression "
        "of its own after the rest of its block. Arrows to it from that block do not show a "
        "direction."
    ),
    "never together": (
        "Never seen together, or at only one level: {pairs:list 6}. No edge is identified, so "
        "none was tried, and the other figures assume that there is none."
    ),
    "variances freed": (
        "Values are missing, so for {variables:list} variances that differ between cells were "
        "tried too, and fit better. variance='homogeneous' keeps them equal."
    ),
    "exact functions": "{variables:list} are exact functions of one another.",
    "predicted perfectly": "{variables:list} can be predicted perfectly from {others:list}.",
    "perfect fit": (
        "{relation} Either one was made from the others, and should be left out, or the "
        "dependence is too strong for these data to measure. A perfect fit is never selected, so "
        "the model shown omits it and may credit other variables instead."
    ),
    "constant in a step": (
        "{variables:list} is {level} in all the rows used for {block:list}, so they say nothing "
        "about it."
    ),
    "cut from a number": (
        "The levels of {variables:list} are intervals of {numeric}, so it may have been cut from "
        "it. If so, leave one of them out."
    ),
    "passed over": _passed_over,
    "so variances are equal": "So this step has equal variances. {reason}",
    "too few to search": (
        "With only {n:count person/people} for {variables:list 4}, an edge may well be chance, "
        "and an absent one says little."
    ),
    "edges by chance": (
        "Among so many pairs for {variables:list 4}, chance alone would give about "
        "{expected:count edge} or more, and the search kept {kept:,}. Use criterion='ebic'."
    ),
}
