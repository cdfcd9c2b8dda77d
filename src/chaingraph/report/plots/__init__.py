"""The pictures that users reach as `cg.plots`."""
