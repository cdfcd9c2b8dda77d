"""The effect of one exposure on one outcome, and its paths."""
