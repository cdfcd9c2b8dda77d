"""The default search: one robust regression for each variable, in the form that suits it."""
