"""The summary of each kind of result."""
