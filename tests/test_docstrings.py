"""The examples in docstrings run, and print what they say."""

import doctest
import importlib
import inspect
import re
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

import chaingraph as cg

PACKAGE = Path(cg.__file__).parent
MODULES = [
    ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts).removesuffix(".__init__")
    for path in sorted(PACKAGE.rglob("*.py"))
    if ">>> " in path.read_text(encoding="utf-8")
]


@pytest.mark.parametrize("name", MODULES)
def test_the_examples_in_docstrings_hold(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # some examples write files
    outcome = doctest.testmod(importlib.import_module(name), verbose=False)
    plt.close("all")
    assert outcome.failed == 0
    assert outcome.attempted > 0


def test_every_method_in_the_api_reference_has_an_example():
    root = Path(__file__).parent.parent
    hidden = re.findall(r'- "!(.*)"', (root / "mkdocs.yml").read_text("utf-8"))
    entries = re.findall(
        r"::: chaingraph\.(\w+)((?:\n +.*)*)", (root / "docs/api.md").read_text("utf-8")
    )
    shown = {}
    for name, options in entries:
        owner, filters = getattr(cg, name), re.findall(r'"!(.*?)"', options) or hidden
        if not inspect.isclass(owner):
            shown |= {name: owner} if callable(owner) else {}
            continue
        for member in dir(owner) if "inherited_members" in options else vars(owner):
            method = getattr(owner, member, None)
            is_documented = callable(method) and method.__doc__  # others are not shown
            if is_documented and not any(re.search(pattern, member) for pattern in filters):
                shown[f"{name}.{member}"] = method
    assert {"analyse", "Analysis.edges_table", "RegressionFit.signed_params"} <= shown.keys()
    assert [name for name, method in shown.items() if ">>> " not in method.__doc__] == []
