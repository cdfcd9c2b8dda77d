"""The third strategy of Asmussen and Edwards (1983, section 3).

Search among joint models that collapse onto the explanatory variables. A response's causes are then
forced to interact, so whether they are independent is tested afterwards, in their own margin.
"""

from collections.abc import Sequence
from itertools import combinations

import pandas as pd

from chaingraph.data.dataset import Data
from chaingraph.inference.comparison import compare
from chaingraph.structure import collapse
from chaingraph.structure.model import Model
from chaingraph.structure.names import Variables
from chaingraph.structure.terms import Term


def made_collapsible(model: Model, margins: Sequence[Variables]) -> Model:
    """The least log-linear model that holds this one and collapses onto some nested sets."""
    for margin in reversed(margins):
        needed = [
            Term(obstruction.boundary) for obstruction in collapse.obstructions(model, margin)
        ]
        model = Model.from_terms([*model.terms, *needed], model.given)
    return model


def marginal_tests(model: Model, margins: Sequence[Variables], data: Data) -> pd.DataFrame:
    """Test each edge that collapsibility forces, in the first margin that holds it."""
    rows, tested = [], set[Variables]()
    for margin in margins:
        larger = model.restrict(margin)
        for pair in map(frozenset, combinations(sorted(margin), 2)):
            if pair in tested or pair <= model.given or not model.has_term(Term(pair)):
                continue
            tested.add(pair)
            if made_collapsible(_without(model, pair), margins).has_term(Term(pair)):
                test = compare(_without(larger, pair), larger, data)
                rows.append(
                    (*sorted(pair), sorted(margin - pair), test.statistic, test.df, test.p_value)
                )
    return pd.DataFrame(rows, columns=["x", "y", "given", "statistic", "df", "p_value"])


def _without(model: Model, pair: Variables) -> Model:
    terms = (term.within(model.variables - {name}) for term in model.terms for name in pair)
    return Model.from_terms(terms, model.given)
