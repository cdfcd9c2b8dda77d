"""A clear error for a keyword that a public function or method does not have."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar, cast

from chaingraph.errors import ModelError, suggestion

Function = TypeVar("Function", bound=Callable[..., Any])
Class = TypeVar("Class", bound=type)


class UnknownOptionError(ModelError, TypeError):
    """A call names an option that does not exist. Python's own error for that is a TypeError."""


def checks_keywords(function: Function) -> Function:
    """Make a function name the nearest option to an unknown one, unless it takes any keyword."""
    code = inspect.unwrap(function).__code__
    if code.co_flags & inspect.CO_VARKEYWORDS:
        return function
    names = code.co_varnames[code.co_posonlyargcount : code.co_argcount + code.co_kwonlyargcount]
    known, called = frozenset(names) - {"self", "cls"}, function.__qualname__.split(".__")[0]

    @wraps(function)
    def checked(*arguments: Any, **options: Any) -> Any:
        if options and not known.issuperset(options):
            name = min(options.keys() - known)
            remedy = suggestion(name, known) if known else "Leave it out."
            raise UnknownOptionError(f"`{called}` has no option {name!r}.", remedy)
        return function(*arguments, **options)

    checked.options = known  # type: ignore[attr-defined]
    return cast(Function, checked)


def with_checked_keywords(cls: Class) -> Class:
    """Check the keywords of a class's constructor and public methods, inherited ones included."""
    package = __name__.partition(".")[0]
    constructor = inspect.getattr_static(cls, "__init__")
    for base in (base for base in cls.__mro__ if base.__module__.startswith(package)):
        for name, member in list(vars(base).items()):
            kind = type(member) if isinstance(member, classmethod | staticmethod) else None
            function: Any = getattr(member, "__func__", member)
            is_public = not name.startswith("_") or (name == "__init__" and member is constructor)
            if is_public and inspect.isfunction(function) and not hasattr(function, "options"):
                checked = checks_keywords(function)
                setattr(base, name, kind(checked) if kind else checked)
    return cls
