"""The footnotes of a paper's tables."""

from chaingraph.report.sentences.forms import Sentence

_AFTER_SEARCH = "Intervals and p-values hold although the edges were chosen on the same data."

OF_TABLES: dict[str, Sentence] = {
    "levels withheld": (
        "The values of {variables:list} are nearly all different, so they are not listed."
    ),
    "only overall": (
        "The overall column includes {lost:count person/people} with no value of {variables:list}."
    ),
    "adjusted in table": (
        "Each adjusted figure allows for the other predictors of {variables:list} in the model."
    ),
    "crude after search": (
        "Each crude figure comes from that variable alone, among the people counted under n, and "
        "takes a number as a straight line."
    ),
    "adjusted after search": (
        "Each adjusted figure allows for the other variables in the table or, where they are too "
        "many for the data, for those that predict either of the pair. Its interval and p-value "
        "hold although the model of {variables:list} was chosen on the same data."
    ),
    "edges of": "The analysis is of {n:count person/people}.",
    "not in edges": "It leaves out {lost:,} more, for missing values.",
    "edges given all": (
        "Each adjusted figure allows for the other variables of the same and earlier blocks. "
        + _AFTER_SEARCH
    ),
    "edges given earlier": (
        "Each adjusted figure allows for the variables of earlier blocks alone. " + _AFTER_SEARCH
    ),
    "edges by likelihood": (
        "The figures are those of the chosen model. Intervals and p-values do not allow for the "
        "search."
    ),
    "edges imputed": (
        "Missing values were imputed {copies} times. A crude figure is of the people observed on "
        "both variables."
    ),
    "edges on complete rows": "Each regression leaves out the people who lack one of its values.",
    "fitted together": (
        "The adjusted figures come from the joint fit of {variables:list}, whose residuals are "
        "correlated."
    ),
    "not in table": (
        "The regression of {variables:list} leaves out {lost:,} of {n:count person/people}, for "
        "missing values."
    ),
    "counted without EM": (
        "The adjusted figures use {n:count person/people}, by EM. The counts and the crude figures "
        "are of the {complete:,} who lack no value."
    ),
    "counted without imputations": (
        "The adjusted figures use {n:count person/people}, with missing values imputed. The counts "
        "and the crude figures are of those whose values were observed."
    ),
}
