"""Sets of variables and orders of blocks, as users write them."""

from collections import Counter
from collections.abc import Iterable

from chaingraph.errors import ModelError, listing
from chaingraph.structure.tokens import Tokens, Vocabulary, quoted

Names = str | Iterable[str]
Order = str | Iterable[Names]
Variables = frozenset[str]

_LISTS = (list, tuple, Iterable)  # `isinstance` is quicker for a plain type, so those come first
_SETS = (set, frozenset)


def read_names(names: Names, vocabulary: Vocabulary) -> tuple[str, ...]:
    """Resolve an iterable of names, or text such as "a, b" or "AB", keeping the order given."""
    if isinstance(names, str):
        tokens = Tokens(names, vocabulary)
        listed = _block(tokens)
        tokens.finish("a name")
        return tuple(listed)
    if not isinstance(names, _LISTS):
        raise ModelError(f"Expected names of variables, as text or in a list, not {names!r}.")
    listed = list(names)
    for name in listed:
        if complaint := vocabulary.complaint(name):
            raise ModelError(complaint)
    return tuple(sorted(listed) if isinstance(names, _SETS) else listed)


def read_order(order: Order, vocabulary: Vocabulary) -> tuple[tuple[str, ...], ...]:
    """Resolve a list of blocks, or text such as "a, b < c". The explanatory block comes first."""
    if isinstance(order, str):
        tokens = Tokens(order, vocabulary)
        blocks = [tuple(_block(tokens))]
        while blocks[-1] and tokens.take("<"):
            blocks.append(tuple(_block(tokens)))
        if not blocks[-1]:
            raise tokens.unexpected("a name")
        tokens.finish("a name, ',' or '<' (explanatory variables come first: \"a, b < c\")")
    elif isinstance(order, Iterable) and not isinstance(order, set | frozenset):
        blocks = [read_names(block, vocabulary) for block in order]
    else:
        raise ModelError(f'An order is a list of blocks or text like "a, b < c", not {order!r}.')
    if not blocks or not all(blocks):
        raise ModelError("The order has an empty block. Give each block at least one variable.")
    uses = Counter(name for block in blocks for name in block)
    if repeated := [name for name, count in uses.items() if count > 1]:
        raise ModelError(f"The order lists {listing(repeated)} twice. List each variable once.")
    return tuple(blocks)


def order_text(blocks: Iterable[Iterable[str]]) -> str:
    return " < ".join(", ".join(map(quoted, block)) for block in blocks)


def _block(tokens: Tokens) -> list[str]:
    words = []
    while True:
        if tokens.at_name:
            words.append(tokens.advance())
        elif not tokens.take(",", "+", "*", "[", "]"):
            return tokens.names(words)
