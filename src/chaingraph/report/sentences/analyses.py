"""Notes on an analysis."""

from chaingraph.report.sentences.forms import Chosen, Figures, Sentence, looked_up

_PARTS = {
    "crude": ("Crude effects", "`fit.effects()` gives the adjusted ones."),
    "absent": ("Tests of absent edges", "Use `test` or `compare` for those that matter."),
    "checks": ("Checks", "`diagnose` runs them."),
    "stability": ("Stability", "Give a number of `resamples` to run it."),
}


_SHARE = "{lost:,} of {n:,} people ({share:.0%})"


def _reversal(figures: Figures) -> Chosen:
    template = (
        "The effect of {variable} on {variables:list} reverses on adjusting for {others:list 4} "
        "(Simpson's paradox): the {measure} ({contrast}) goes from {crude:number} to "
        "{adjusted:number}"
    )
    template += " where {where}." if figures["where"] else "."
    others = figures["others"] or ["the rest of the model"]
    return template, {"others": others, "where": ", ".join(figures["where"])}


def _close_calls(figures: Figures) -> Chosen:
    template = (
        "A test at 5%{allowing} would keep {count:,} of {absent:count absent edge}: "
        "{pairs:list 5}. The option `keep` holds an edge that the study is about."
    )
    return template, {"allowing": ", allowing for their number," if figures["joint"] else ""}


OF_ANALYSES: dict[str, Sentence] = {
    "many incomplete": (
        _SHARE + " lack some value. EM uses what they have, which holds if whether a value is "
        "missing depends only on what is seen."
    ),
    "many left out": "The model for {variables:list} leaves out "
    + _SHARE
    + ", for missing values.",
    "difference": "{variables:list} ({measure}: {lost:number} against {kept:number})",
    "incomplete differ": "They differ from the others in {contrasts:list 4}.",
    "left out differ": (
        "They differ from those kept in {contrasts:list 4}, so the results may not hold for "
        "everyone.{remedy:then}"
    ),
    "try em": "missing='impute' or 'em' keeps them.",
    "missing at a level": (
        "{variables:list} is missing for all {people:,} people with {where}, so the data say "
        "nothing about it there. Perhaps it cannot exist for them."
    ),
    "unbounded effects": (
        "Empty cells leave {count:count comparison} for {variables:list} with no finite estimate."
    ),
    "reversal": _reversal,
    "order not used": (
        "{variables:list} are modelled together, so their order is not used, and each edge costs "
        "many parameters. `LatentNormal` (the command `correlate`) has one for each."
    ),
    "poor overlap": (
        "Overlap is poor: {share:.0%} of the people have almost no chance of {variables:list} = "
        "{level}, given {by:list 5}. For them the effect is extrapolated. Consider a `subset` "
        "without them."
    ),
    "exposure determined": (
        "Overlap is poor: {by:list 5} account for {share:.0%} of the variation in "
        "{variables:list}, so its effect rests on the little that is left."
    ),
    "curved effect": (
        "The effect of {variables:list} follows a curve. The figure is the average of its slopes "
        "at people's own values, which may differ widely, and a large change would not give that "
        "many times as much. `cg.plots.averages` draws the curve."
    ),
    "effect not determined": (
        "Some kinds of people have only one level of {variables:list}, so an effect that needs "
        "their other level has no estimate. Take a `subset` without them."
    ),
    "outside the population": (
        "The effect leaves out {lost:,} of {n:count person/people}, for whom the exposure or the "
        "outcome cannot exist, or whose levels are never seen with the outcome."
    ),
    "outside the range": (
        "{variables:list} is never observed with {where}, so the effect leaves out {lost:,} of "
        "{n:count person/people}, for whom it could only be extrapolated."
    ),
    "effect extrapolated": (
        "{variables:list} is missing for all {people:,} people with {where}, so their part of the "
        "effect rests on extrapolation, which the intervals may not allow for."
    ),
    "effect without error": (
        "An effect of {variables:list} has no finite standard error, so do not rely on its "
        "estimate. Try a simpler model, with shape='line' or products=False."
    ),
    "in no group": "Left out, for lack of a value of {variables:list}: {lost:count person/people}.",
    "pair and p": "{first} with {second} ({p:p})",
    "close calls": _close_calls,
    "skipped": looked_up("{part[0]}: skipped for size. {part[1]}", "part", _PARTS),
    "part failed": looked_up("{part[0]}: {reason}", "part", _PARTS),
    "rough tests": (
        "Simulating the tests of {count:count absent edge}: skipped for size. Their p-values are "
        "marked rough, and `compare` gives ones that hold."
    ),
}
