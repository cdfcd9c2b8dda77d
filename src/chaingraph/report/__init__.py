"""All wording and pictures. Results reach this folder only through `chaingraph.results`."""
