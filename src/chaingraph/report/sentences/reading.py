"""Notes on how the data were read.

A note that must be shown whichever variables are in use has no `variables`. If it speaks of a
column, it names that in the figure `column`.
"""

from chaingraph.report.sentences.forms import Chosen, Figures, Sentence

_DECLARE = "To model it, declare it discrete or continuous."


def _read_as_missing(figures: Figures) -> Chosen:
    template = "In {variables:list}, {codes:or} was read as missing ({people:count value})."
    return template, {"codes": list(map(repr, figures["codes"]))}


def _codes_as_missing(figures: Figures) -> Chosen:
    template = (
        "In {variables:list}, {codes:or} was read as missing ({people:count value}). If that is "
        "wrong, pass {option} ({flag})."
    )
    codes = [
        repr(code) if label is None else f"{code} ({label})" for code, label in figures["codes"]
    ]
    name, *more = figures["variables"]
    option, flag = ("na=[]", '--na ""') if more else (f"na={{{name!r}: []}}", f"--na {name}=")
    return template, {"codes": codes, "option": option, "flag": flag}


def _declared_missing(figures: Figures) -> Chosen:
    template = "In {column}, the file declares {codes:or} as missing ({rows:count value})."
    codes = [code if label is None else f"{code} ({label})" for code, label in figures["codes"]]
    return template, {"codes": codes}


OF_DATA: dict[str, Sentence] = {
    "as written": "{text}",
    # The layout of the source
    "rows above the names": "Skipped {rows:count row} above the names, from {first!r}.",
    "dashes below the names": "Skipped row {row}, which holds only dashes.",
    "line below the table": "Skipped a line below the table: {text!r}.",
    "survey export": "Read the header as {tool} exports it, in {rows:count row}.",
    "short rows": (
        "The last cells were taken as empty in {rows:count short row}, from row {first} on."
    ),
    "empty rows": "Skipped {rows:count empty row}.",
    "row of totals": "Skipped the {end} row, which holds totals.",
    "row names": "The first column has no name, and was taken for row names.",
    "index as a column": "The index {names:list} was read like a column.",
    "catalog of labels": "Value labels come from {file}.",
    "matrix": "The data are a {kind} matrix.",
    "matrix without means": "The data are a {kind} matrix, with means taken as 0.",
    # Counts
    "table of counts": "The data are a table of counts by {names:list}.",
    "margins skipped": "Skipped the margins of the cross table, named All.",
    "column of counts": "The column {column} was taken as the number of people in each row.",
    "possible counts": (
        "{column} was read as a variable. If it is the number of people, pass count={column!r}."
    ),
    # The design
    "weighted by": "The file is weighted by {column}, which was taken as {role}.",
    "identifier as cluster": (
        "{column} is an identifier that repeats, so it was taken as the cluster, and is not a "
        "variable. To treat the rows as independent, pass cluster=False (--no-cluster). To model "
        "it, declare it discrete."
    ),
    "few repeats": (
        "{column} looks like an identifier, but a few of its values repeat. The rows were taken as "
        "independent. Look for duplicates, or pass cluster={column!r}."
    ),
    "repeats with blanks": (
        "{column} is an identifier that repeats, but is empty in some rows, so the rows were taken "
        "as independent. If they are not, fill it in or leave those rows out."
    ),
    "repeats among counts": (
        "{column} looks like an identifier that repeats, but the people who are counted were taken "
        "as independent. If they are not, pass cluster={column!r}."
    ),
    "other repeats": (
        "{column} repeats too, across the clusters. The errors do not allow for that. To cluster "
        "by it instead, pass cluster={column!r}."
    ),
    "weights of 0": "{column} is 0 in {rows:count row}. They count only towards the design.",
    "lonely clusters": (
        "{column} has only one cluster at {strata:count level}. Each such cluster is compared with "
        "the whole sample, which makes the errors somewhat too large."
    ),
    "few clusters": "The design has only {df} df, so intervals are wide and tests are weak.",
    "subset": "These are {people:,} of the {n:,} people who were read.",
    "structural zeros": "The data have {count:count declared structural zero}.",
    # Columns that are set aside. Each is also the error for a model that names the column.
    "no values": "{column} has no values, so it cannot be modelled. Leave it out.",
    "dates": (
        "{column} holds dates, so it is set aside. To model it, turn it into a number, such as "
        "days since the start, or declare it discrete."
    ),
    "identifier": (
        "{column} differs for nearly everyone, like an identifier, so it is set aside. " + _DECLARE
    ),
    "named like an identifier": (
        "{column} is named like an identifier, so it is set aside. " + _DECLARE
    ),
    "who answered": "{column} records who answered, so it is set aside. " + _DECLARE,
    "too many levels": (
        "{column} has over {most:,} levels, so it is set aside. To model it, merge them."
    ),
    "unusable": "{column} is set aside, since it cannot be used as it stands. {remedy}",
    # The values of one variable
    "numbers in a unit": "The values of {variables:list} were read as numbers, in the unit {unit}.",
    "codes of units": (
        "The numbers in {variables:list} look like codes, so they were read as labels. If they "
        "measure something, declare the column continuous. If they group the rows, name it in "
        "`cluster`."
    ),
    "order of words": (
        "The levels of {variables:list} were put in the order {levels:quoted}. For another, give "
        "`levels` or `ordinal`."
    ),
    "event by its word": (
        "In {variables:list}, {levels[1]!r} is the event and {levels[0]!r} the reference. To "
        "change that, give `levels`."
    ),
    "codes as missing": _codes_as_missing,
    "NA may be a level": (
        "In {variables:list}, NA was read as missing, but may be a level like the others. To keep "
        "it, pass na={{{column!r}: []}} (--na {column}=)."
    ),
    "unmatched codes": "No variable holds {codes:quoted}, listed in `na`. Check the spelling.",
    "numbers respelt": "In {variables:list}, numbers such as {written} were read as {plain}.",
    "read as missing": _read_as_missing,
    "declared missing": _declared_missing,
    "likely code": (
        "In {variables:list}, {value:.12g} lies far from the other values. If it is a code for "
        "missing, list it in `na`."
    ),
    "numbers among words": (
        "{variables:list} mixes numbers with {words:quoted 3}, so all are read as labels."
    ),
    "spellings kept apart": (
        "In {variables:list}, spellings such as {spellings:list} are kept apart, as codes."
    ),
    "spellings merged": (
        "In {variables:list}, spellings such as {spellings:list} were read as one number."
    ),
    "levels merged": "In {variables:list}, {levels:quoted} were read as one level, {kept!r}.",
    "levels alike": (
        "{variables:list} has the levels {levels:quoted}, which differ only in case or spacing. "
        "They are kept apart: if they are one level, spell them alike."
    ),
    "empty levels": "Nobody has {variables:list} = {levels:or}, so that adds no parameter.",
    "one level": "{variables:list} is {level} for everyone, so it explains nothing.",
    "levels seen once": "Only one person has {variables:list} = {levels:or 5}.",
    # Incomplete rows
    "rows left out": (
        "Left out {lost:,.0f} of {n:count person/people}, for missing values in {causes:list}."
    ),
    "lacking one": "{variables:list} ({people:,.0f})",
    "lacking all": "all of {variables:list 4} ({people:,.0f})",
    "levels left out": "No complete row has {variables:list} = {levels:or}.",
}
