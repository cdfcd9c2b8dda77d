"""Notes on the families of Cox and Wermuth."""

from chaingraph.report.sentences.forms import Chosen, Figures, Sentence, looked_up

_LINKS = {"logit": "logistic", "probit": "probit", "identity": "linear-in-probability"}


def _use_families(figures: Figures) -> Chosen:
    return "Use {families:or 3}.", {"families": list(map(repr, figures["families"]))}


OF_FAMILIES: dict[str, Sentence] = {
    "all families alike": (
        "The data cannot separate these families: their log likelihoods lie within {spread:.2f} "
        "of each other. Choose by what you need to interpret or test."
    ),
    "some families alike": (
        "The data cannot separate {families:quoted}. The others fit less well, by {margin:.0f} "
        "or more in AIC."
    ),
    "one family best": "The family {family!r} fits best, by {margin:.1f} in AIC.",
    "profile": "From 'joint' to 'logit' the profile log likelihood varies by {spread:.2f}.",
    "no profile": "The profile is left out. {reason}",
    "of families": "{families:quoted}: {note}",
    "use families": _use_families,
    "use test": "Use `test`.",
    "zero parameter": "It sets parameters of the family to 0.",
    "constraint": (
        "It is a constraint: a direct term and one through {variables:list} must cancel. It can "
        "be tested, but not by dropping a term."
    ),
    "stronger": (
        "Apart from special coincidences it holds only if {x} is independent of both {y} and "
        "{variables:list}, or {y} of both {x} and {variables:list}. So the family {family!r} is "
        "unsuitable for testing it. {remedy}"
    ),
    "not zero": (
        "It is not a zero restriction in the family {family!r}, and with fixed variables no more "
        "is known. {remedy}"
    ),
    "near a stronger hypothesis": (
        "Here the hypothesis is hard to tell from the stronger ones that {variables:or} is "
        "independent of both other variables. Prefer the family 'joint logit', (3.10)."
    ),
    "family not tested": "{family!r} has no test. {reason}",
    "family not fitted": "{family!r} could not be fitted. {reason}",
    "family at infinity": (
        "{family!r} has no finite estimate, so its log likelihood is an upper limit."
    ),
    "poor families": (
        "A test is only as good as its family, and these fit much worse than the best: "
        "{families:quoted}."
    ),
    "some not zero": "Where it is 'not zero', it sets no parameter to 0, and is not tested.",
    "some stronger": (
        "Where it is 'stronger', the hypothesis holds only with a further independence, and is "
        "not tested."
    ),
    "normal in groups": "{y} is normal at each level of {a}",
    "response to a normal": looked_up("{y} is normal, and {a} a {link} response", "link", _LINKS),
    "response to two normals": looked_up(
        "{variables:list} are normal, and {a} a {link} response", "link", _LINKS
    ),
    "binary in the middle": looked_up(
        "{y} is normal, {a} a {link} response, and {x} has parallel lines", "link", _LINKS
    ),
    "response to both": looked_up(
        "{x} is normal at each level of {b}, and {a} a {link} response (3.11)", "link", _LINKS
    ),
    "joint logistic": "{x} is normal, with joint logistic responses (3.10)",
    "joint linear": "{x} is normal, with joint probabilities linear in it (3.12)",
    "trivariate normal": "a trivariate normal, with two variables cut in two",
    "conditional gaussian": "conditional Gaussian, with equal covariances",
}
