"""The text of an interaction model: brackets, Wilkinson notation or MIM's three parts."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import NamedTuple

from chaingraph.errors import ModelError
from chaingraph.structure.graphs import adjacency, cliques
from chaingraph.structure.names import Variables
from chaingraph.structure.terms import Term, generated, maximal, quadratic_terms, score_of
from chaingraph.structure.tokens import Token, Tokens, Vocabulary, backticked, quoted
from chaingraph.structure.wilkinson import Wilkinson

Written = list[Token]  # the words of one generator


class _Generator(NamedTuple):
    whole: Variables
    scored: Variables = frozenset()


def is_regression(text: str, vocabulary: Vocabulary) -> bool:
    """Whether the text has a response before a tilde."""
    if "~" not in text:
        return False
    tokens = Tokens(text, vocabulary)
    return tokens.has("~") and not tokens.at("~")


def split_steps(text: str) -> list[str]:
    """The steps of a chain as it is printed, with semicolons between them."""
    cuts = [t.start for t in Tokens(text, Vocabulary()).all if t.kind == "symbol" and t.text == ";"]
    return [text[start + 1 : end].strip() for start, end in pairwise([-1, *cuts, len(text)])]


def read_terms(
    text: str, vocabulary: Vocabulary, continuous: Variables, heterogeneous: bool
) -> list[Term]:
    """The terms that the text generates."""
    if is_regression(text, vocabulary):
        raise ModelError(f"{text!r} is a regression. Use cg.Regression for it.")
    tokens = Tokens(text, vocabulary)
    if not tokens.has("[", "/", ",") and tokens.has("~", "+", "-", "*", ":", "^", "**", ".", "("):
        tokens.take("~")
        dot = vocabulary.names if vocabulary.closed else None
        products = Wilkinson(tokens, dot, hierarchical=True).read()
        generators = [
            _Generator(
                frozenset().union(*(f.variables for f in product if f.variable)),
                frozenset().union(*(f.variables for f in product if not f.variable)),
            )
            for product in products
        ]
        return _generated(generators, continuous, heterogeneous)

    parts = [_part(tokens)]
    while len(parts) < 3 and tokens.take("/"):
        parts.append(_part(tokens))
    tokens.finish("a generator such as [a b]")
    # A word that stands beside others is a name, and is not split where it stands alone.
    spaced = [word.text for part in parts for words in part if len(words) > 1 for word in words]
    scores = [word for part in parts for words in part for word in words if word.kind == "score"]
    tokens.vocabulary = vocabulary.including([*spaced, *(word.text for word in scores)])
    if len(parts) == 1:
        generators = [_generator(tokens, words) for words in parts[0]]
        return _generated(generators, continuous, heterogeneous)
    if scores:
        raise tokens.error(scores[0], "A model in three parts has no scores. Use one part.")
    if len(parts) == 2:
        raise tokens.unexpected("a third part: discrete / linear / quadratic generators")
    if heterogeneous:
        raise ModelError(
            "variance='heterogeneous' does not apply to a model in three parts, "
            "whose quadratic generators say which variances differ. Leave it out."
        )
    return list(_three_part_terms(tokens, parts, continuous))


def _generator(tokens: Tokens, words: Written) -> _Generator:
    if all(word.kind != "score" for word in words):
        return _Generator(frozenset(tokens.names(words)))
    return _Generator(
        frozenset(tokens.name(word) for word in words if word.kind != "score"),
        frozenset(tokens.name(word) for word in words if word.kind == "score"),
    )


def _generated(
    generators: list[_Generator], continuous: Variables, heterogeneous: bool
) -> list[Term]:
    if not (scored := frozenset().union(*(generator.scored for generator in generators))):
        return list(generated((whole for whole, _ in generators), continuous, heterogeneous))
    if wrong := scored & continuous:
        raise ModelError(
            f"score() is for ordered levels, but {min(wrong)} is continuous. Leave out score(), or "
            "give its levels in `ordinal`."
        )
    if wrong := continuous & frozenset().union(*(whole for whole, _ in generators)):
        raise ModelError(
            f"A model with scores is for a table, but {min(wrong)} is continuous. Give it a step "
            "of its own in a chain, or give its levels in `ordinal`."
        )
    return [Term(whole, scored=scores - whole) for whole, scores in generators]


def _part(tokens: Tokens) -> list[Written]:
    generators = []
    while tokens.at("[") or tokens.at_name:
        bracketed = tokens.take("[")
        words: Written = []
        while tokens.at_name:
            words.append(tokens.take_score() or tokens.advance())
            if bracketed:
                tokens.take(",", "*", ":")
        if not words:
            raise tokens.unexpected("a name")
        if bracketed:
            tokens.expect("]")
        generators.append(words)
        tokens.take(",", "+")
    return generators


def _three_part_terms(
    tokens: Tokens, parts: list[list[Written]], continuous: Variables
) -> Iterator[Term]:
    listed = set[str]()
    for words in parts[0]:
        names = frozenset(tokens.names(words))
        if wrong := names & continuous:
            raise tokens.error(
                words[0], f"{min(wrong)} is continuous, but the first part is for discrete ones."
            )
        listed |= names
        yield Term(names)
    for degree, part in enumerate(parts[1:], start=1):
        for words in part:
            names = frozenset(tokens.names(words))
            # Where nothing declares the types, the first part does, as in MIM.
            numeric = (
                names & continuous if continuous or tokens.vocabulary.closed else names - listed
            )
            if not numeric:
                raise tokens.error(
                    words[0], "A linear or quadratic generator needs a continuous variable."
                )
            if degree == 2:
                yield from quadratic_terms(names - numeric, numeric)
            else:
                for name in numeric:
                    yield from (Term(names - numeric, (name,)), Term(frozenset(), (name, name)))


def brackets(generators: Iterable[Variables], with_scores: Iterable[Term] = ()) -> str:
    """Write generators as text that reads back the same, with or without data."""
    ordered = sorted(sorted(generator) for generator in generators)
    last = sorted((sorted(term.discrete), sorted(term.scored)) for term in with_scores)
    spaced = {name for names in ordered if len(names) > 1 for name in names}
    spaced.update(name for whole, scored in last for name in whole + scored)
    letters = {name for name in spaced.union(*ordered) if len(name) == 1}

    def written(name: str) -> str:
        would_split = len(name) > 1 and all(c.isupper() or c in letters for c in name)
        return backticked(name) if would_split and name not in spaced else quoted(name)

    words = [list(map(written, names)) for names in ordered]
    words += [[*map(quoted, whole), *map(score_of, map(quoted, scored))] for whole, scored in last]
    return "".join(f"[{' '.join(generator)}]" for generator in words)


def three_parts(terms: Iterable[Term]) -> str:
    """Write terms in MIM's form: discrete / linear / quadratic generators."""
    terms = list(terms)
    discrete = maximal(Term(term.discrete) for term in terms)
    linear = maximal(Term(term.discrete, (y,)) for term in terms for y in term.continuous)
    pairs: dict[Variables, list[Variables]] = defaultdict(list)
    for term in terms:
        if len(term.continuous) == 2:
            pairs[term.discrete].append(frozenset(term.continuous))
    quadratic = [
        cell.union(clique) for cell, edges in pairs.items() for clique in cliques(adjacency(edges))
    ]
    parts = [[t.variables for t in discrete], [t.variables for t in linear], quadratic]
    return " / ".join(map(brackets, parts)).strip()
