"""The report of an analysis: one web page that needs nothing else."""
