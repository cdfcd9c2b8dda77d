"""The notes that the source makes agree with the sentences that word them."""

import ast
import dataclasses
import inspect
import json
import re
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import pandas as pd
import pytest

import chaingraph as cg
from chaingraph.notes import Severity
from chaingraph.report import sentences
from chaingraph.report.sentences import SENTENCES

PACKAGE = Path(cg.__file__).parent
MAKERS = {"inform", "caution", "unsafe"}


class Call(NamedTuple):
    place: str
    code: str | None  # None if the source does not show it
    passed: set[str]


def possible_codes(expression, scope):
    """The values of a literal, a conditional expression, or a variable assigned one of those."""
    match expression:
        case ast.Constant(value=str(code)):
            return [code]
        case ast.IfExp(body=first, orelse=second):
            return possible_codes(first, scope) + possible_codes(second, scope)
        case ast.Name(id=name):
            values = [
                node.value
                for node in ast.walk(scope)
                if isinstance(node, ast.Assign) and name in map(ast.unparse, node.targets)
            ]
            return [code for value in values for code in possible_codes(value, scope)] or [None]
    return [None]


def calls_in(node, scope, file):
    """Yield a call for each code that each maker of a note may be given."""
    if isinstance(node, ast.Call) and ast.unparse(node.func).removeprefix("notes.") in MAKERS:
        passed = {keyword.arg for keyword in node.keywords}
        if len(node.args) > 1:
            passed.add("variables")
        for code in possible_codes(node.args[0], scope):
            yield Call(f"{file}:{node.lineno}", code, passed)
    for child in ast.iter_child_nodes(node):
        yield from calls_in(child, node if isinstance(node, ast.FunctionDef) else scope, file)


def fields_needed(sentence):
    """The figures that a sentence uses. For a function, those of all its branches."""
    if isinstance(sentence, str):
        return set(re.findall(r"\{(\w+)", sentence))
    captured = inspect.getclosurevars(sentence)
    if "template" in captured.nonlocals:  # made by `looked_up`
        return fields_needed(captured.nonlocals["template"]) | {captured.nonlocals["name"]}
    texts = [value for value in captured.globals.values() if isinstance(value, str)]
    read, added = set(), set()
    for node in ast.walk(ast.parse(inspect.getsource(sentence))):
        match node:
            case ast.Constant(value=str(text)):
                texts.append(text)
            case ast.Subscript(value=ast.Name(id="figures"), slice=ast.Constant(value=name)):
                read.add(name)
            case ast.Dict(keys=keys):
                added.update(map(ast.literal_eval, keys))
    return read | (fields_needed(" ".join(texts)) - added)


@pytest.fixture(scope="module")
def calls():
    trees = {path: ast.parse(path.read_text("utf-8")) for path in sorted(PACKAGE.rglob("*.py"))}
    return [
        call
        for path, tree in trees.items()
        for call in calls_in(tree, tree, path.relative_to(PACKAGE))
    ]


def test_every_code_has_a_sentence(calls):
    assert [(call.place, call.code) for call in calls if call.code not in SENTENCES] == []


def test_every_field_of_a_sentence_is_passed(calls):
    lacking = [
        (call.place, call.code, fields)
        for call in calls
        if (fields := fields_needed(SENTENCES.get(call.code, "")) - call.passed)
    ]
    assert lacking == []


def test_every_sentence_is_used(calls):
    assert SENTENCES.keys() - {call.code for call in calls} == set()


def test_no_code_has_two_sentences():
    tables = [table for name, table in vars(sentences).items() if name.startswith("OF_")]
    assert Counter(code for table in tables for code in table) == Counter(SENTENCES.keys())


def test_the_fields_of_each_form_of_sentence_are_seen():
    assert fields_needed(SENTENCES["levels merged"]) == {"variables", "levels", "kept"}
    assert fields_needed(SENTENCES["part failed"]) == {"part", "reason"}
    assert fields_needed(SENTENCES["box-cox power"]) == {"variables", "power", "lower", "upper"}


@pytest.fixture
def untidy():
    columns = {
        "id": range(12),
        "dose": [*range(5, 60, 5), 99],
        "arm": ["a", "b", "NA"] * 4,
        "score": [None, *range(11)],
    }
    return cg.read(pd.DataFrame(columns))


def test_notes_on_reading_hold_plain_figures(untidy):
    notes = [dataclasses.astuple(note) for note in untidy.remarks]
    assert json.loads(json.dumps(notes)) == [
        ["likely code", Severity.CAUTION, ["dose"], {"value": 99}],
        ["read as missing", Severity.INFORMATION, ["arm"], {"codes": ["NA"], "people": 4}],
        ["identifier", Severity.INFORMATION, [], {"column": "id"}],
    ]


def test_a_note_goes_with_its_variable_but_one_on_a_column_set_aside_stays(untidy):
    assert [note.code for note in untidy.remarks_on(["arm"])] == ["read as missing", "identifier"]


def test_a_column_set_aside_is_refused_in_the_words_of_its_note(untidy):
    with pytest.raises(cg.Error, match=re.escape(untidy.notes[-1])):
        cg.fit("dose ~ id", untidy)


def test_rows_left_out_are_counted_for_each_variable(untidy):
    rows = untidy.complete(["arm", "score"])
    [loss] = rows.losses
    causes = {cause.variables: cause.figures["people"] for cause in loss.figures["causes"]}
    assert causes == {("arm",): 4, ("score",): 1}
    assert rows.notes[-1] == "Left out 5 of 12 people, for missing values in arm (4) and score (1)."


def test_rows_left_out_for_lacking_every_one_of_several_variables():
    frame = pd.DataFrame({"x": [None, None, 0.5, 1.5, 2.5], "y": [None, 0.5, None, 1.5, 2.5]})
    rows = cg.read(frame.assign(z=list("aabbb"))).complete([], partly=["y", "x"])
    assert rows.notes == ["Left out 1 of 5 people, for missing values in all of x and y (1)."]
