"""The picture of a chain graph."""
