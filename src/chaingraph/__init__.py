"""Chain graph, log-linear and regression models for discrete and continuous variables."""

import lazy_loader

# The names are listed in __init__.pyi, and each is imported on its first use.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
