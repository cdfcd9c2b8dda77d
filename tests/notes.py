"""Finding a result's notes by their codes, so that tests do not depend on their wording."""


def every_note(result):
    own = result.own_remarks if hasattr(result, "own_remarks") else result.remarks
    return [*own, *getattr(result, "data_remarks", ())]


def codes(result):
    return [note.code for note in every_note(result)]


def note_of(result, code):
    [note] = (note for note in every_note(result) if note.code == code)
    return note
