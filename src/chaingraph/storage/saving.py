"""`save`."""

from chaingraph.files import Destination


def save(fit: object, path: Destination) -> None:
    raise NotImplementedError
