"""Notes on how the data were read."""

from chaingraph.report.sentences.forms import Sentence

OF_DATA: dict[str, Sentence] = {
    "as written": "{text}",
    "rows left out": (
        "Left out {lost:,.0f} of {n:count person/people}, for missing values in {causes:list}."
    ),
    "levels left out": "No complete row has {variables:list} = {levels:or}.",
}
