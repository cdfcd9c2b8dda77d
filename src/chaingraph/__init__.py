"""Chain graph, log-linear and regression models for discrete and continuous variables."""

import lazy_loader

# The names are listed in __init__.pyi, and each is imported on its first use.
_load, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)


def __getattr__(name: str) -> object:
    if name == "__version__":
        from importlib.metadata import version

        return version(__name__)
    return _load(name)
