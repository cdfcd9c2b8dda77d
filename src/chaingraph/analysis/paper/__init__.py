"""The tables of a paper: who was studied, and the effects."""
