"""Models as values: their text, their graphs and their collapsibility. No data, no numerics."""
