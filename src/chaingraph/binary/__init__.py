"""Models linear in probabilities, and their kin (Cox & Wermuth 1992, section 3 and appendices)."""
