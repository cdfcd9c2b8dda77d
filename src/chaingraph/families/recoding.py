"""A fit's factors in the codes of a larger fit, which may have levels that its own rows lacked."""

from collections.abc import Mapping
from functools import partial

import numpy as np

from chaingraph.data.variable import Variable
from chaingraph.families.gibbs import Gibbs
from chaingraph.numerics.distributions.amounts import Amount
from chaingraph.numerics.distributions.factors import Recoded
from chaingraph.numerics.distributions.mixture import Normal
from chaingraph.numerics.distributions.propagation import AnyFactor


def recoded(
    factor: AnyFactor, own: Mapping[str, Variable], variables: Mapping[str, Variable]
) -> AnyFactor:
    """Return a factor, fitted with its `own` variables, for parents coded as `variables`."""
    if isinstance(factor, Gibbs):
        return factor.mapped(partial(recoded, own=own, variables=variables))
    codes = {}
    for name in factor.parents:
        if (labels := own[name].labels) != variables[name].labels:
            codes[name] = np.array(
                [labels.index(label) if label in labels else -1 for label in variables[name].labels]
            )
    if isinstance(factor, Normal | Amount):
        return factor.recoded(codes) if codes else factor
    sizes = {name: len(variables[name].labels) for name in factor.responses}
    return Recoded(factor, codes, sizes) if codes else factor
